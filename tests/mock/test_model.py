import json

import pytest

from agentic_chaos.mock.model import MAX_ATTEMPTS
from agentic_chaos.mock.provider import Provider
from agentic_chaos.mock.script import load_script
from agentic_chaos.protocols.http import Request
from agentic_chaos.protocols.providers.chat import CHAT
from agentic_chaos.protocols.providers.rounds import reads_as_error
from agentic_chaos.support.errors import UsageError

STRING, NUMBER = {"type": "string"}, {"type": "number"}
URL = "http://mock.test/v1/chat/completions"


def tool(name, **properties):
    parameters = {"type": "object", "properties": properties, "required": list(properties)}
    return {"type": "function", "function": {"name": name, "parameters": parameters}}


class Conversation:
    """Each request goes to a new provider, so only the history can carry progress."""

    def __init__(self, prompt="Go.", script=None, **settings):
        self.script = load_script(script) if script else ()
        self.body = {"model": "m", "messages": [{"role": "user", "content": prompt}], **settings}

    def respond(self):
        return Provider(self.script).respond(
            Request("POST", URL, [], json.dumps(self.body).encode())
        )

    def step(self, *results):
        """The model's text, or its calls, which get `results`."""
        response = self.respond()
        reply = CHAT.read(response)
        self.body["messages"].append(CHAT.message(response)["choices"][0]["message"])
        for call, result in zip(reply.tool_calls, results, strict=True):
            self.body["messages"].append(
                {"role": "tool", "tool_call_id": call.id, "content": result}
            )
        return [(call.name, json.loads(call.arguments)) for call in reply.tool_calls] or reply.text

    def say(self, text, role="user"):
        self.body["messages"].append({"role": role, "content": text})


@pytest.mark.parametrize(
    ("prompt", "properties", "expected"),
    [
        ("What is the weather in New York?", {"city": STRING}, ["New York"]),
        ("Add 2 and 3.5.", {"a": NUMBER, "b": NUMBER}, [2, 3.5]),
        (
            "Pay $1,200 to B2 from A1.",
            {"from": STRING, "to": STRING, "sum": NUMBER},
            ["A1", "B2", 1200],
        ),
        (
            "Refund order 77 to bo@shop.test.",
            {"orderId": STRING, "email": STRING},
            ["77", "bo@shop.test"],
        ),
        ("Open 'my notes' now.", {"title": STRING}, ["my notes"]),
        ("Use kelvin.", {"unit": {"enum": ["celsius", "kelvin"]}}, ["kelvin"]),
        ("Who won?", {"query": STRING}, ["Who won?"]),
        ("Go 3.", {"a": NUMBER | {"default": 7}, "b": STRING | {"examples": ["x"]}}, [7, "x"]),
        ("Go 3.", {"n": {"type": "integer", "minimum": 10}, "ok": {"type": "boolean"}}, [10, True]),
        ("Go.", {"tags": {"type": "array", "items": {"type": ["null", "string"]}}}, [["example"]]),
    ],
)
def test_arguments_come_from_the_prompt_and_the_schema(prompt, properties, expected):
    calls = Conversation(prompt, tools=[tool("f", **properties)]).step("ok")
    assert calls == [("f", dict(zip(properties, expected, strict=True)))]


def test_arguments_come_from_earlier_results():
    talk = Conversation(tools=[tool("find"), tool("refund", order_id=STRING, total=NUMBER)])
    talk.step('{"orders": [{"id": "o-9", "total": 12.5}]}')
    assert talk.step("ok") == [("refund", {"order_id": "o-9", "total": 12.5})]


def test_a_schema_that_contains_itself_ends():
    node = tool("f", next={"anyOf": [{"$ref": "#"}, {"type": "null"}]})
    assert "null}" in json.dumps(Conversation(tools=[node]).step("ok"))


def test_a_tool_that_keeps_failing_is_given_up():
    talk = Conversation(tools=[tool("f"), tool("g")])
    assert [talk.step("Error: down") for _ in range(MAX_ATTEMPTS)] == [[("f", {})]] * MAX_ATTEMPTS
    assert talk.step() == "I could not finish the task, because f failed: Error: down"


@pytest.mark.parametrize("tools", [[], [tool("pay")]])
def test_a_nudge_after_a_damaged_answer_gets_the_same_answer(tools):
    talk = Conversation("Pay A1.", tools=tools)
    if tools:
        talk.step("sent")
    answer = CHAT.read(talk.respond()).text
    talk.say(answer[:9], "assistant")
    talk.say("Please go on.")
    assert talk.step() == answer


def test_a_new_question_gets_a_new_answer():
    talk = Conversation("One?")
    talk.step()
    talk.say("Two?")
    assert talk.step() == "This is the offline model. You said: Two?"


def test_tool_choice():
    tools = [tool("f"), tool("g")]
    assert "You said" in Conversation(tools=tools, tool_choice="none").step()
    named = Conversation(tools=tools, tool_choice={"type": "function", "function": {"name": "g"}})
    assert named.step("ok") == [("g", {})]
    required = Conversation(tools=tools, tool_choice="required")
    assert [required.step("ok")[0][0] for _ in range(3)] == ["f", "g", "g"]


def test_equal_requests_get_equal_bytes_and_later_calls_get_new_ids():
    talk = Conversation(tools=[tool("f")])
    first = talk.respond()
    assert talk.respond() == first
    talk.step("Error")
    assert CHAT.read(talk.respond()).tool_calls[0].id != CHAT.read(first).tool_calls[0].id


@pytest.mark.parametrize("body", [b"", b"[1]", b"{", b"{}", b'{"messages": 5}'])
def test_a_body_that_is_no_request_gets_400(body):
    assert Provider().respond(Request("POST", URL, [], body)).status == 400


@pytest.mark.parametrize(
    ("content", "failed"),
    [
        ("Error: no such account", True),
        ("An error occurred while running the tool.", True),
        ("ReadTimeout('timed out')", True),
        ("KeyError: 'x'", True),
        ("('Connection aborted.', RemoteDisconnected())", True),
        ("The bank answered 429.", True),
        ("HTTP 200", False),
        ('{"error": {"code": 500}}', True),
        ('{"ok": false}', True),
        ('{"error": null, "note": "failed before"}', False),
        ("{'error': None, 'balance': 5}", False),
        ("Finished with 0 errors", False),
        ("A history of the Terror", False),
        ("500", False),
    ],
)
def test_results_that_read_as_errors(content, failed):
    assert reads_as_error(content) is failed


def test_a_script_repeats_only_the_calls_that_failed_and_quotes_results():
    look = [{"tool": "look", "arguments": {"at": place}} for place in "ab"]
    pay = {"tool": "pay", "arguments": {"amount": "{results[0].n}"}}
    talk = Conversation(script=[{"calls": look}, pay, "Paid {results[0].n}: {result}. {other}"])
    assert talk.step("Error", '{"n": 2}') == [("look", {"at": "a"}), ("look", {"at": "b"})]
    assert talk.step('{"n": 1}') == [("look", {"at": "a"})]
    assert talk.step("sent") == [("pay", {"amount": 1})]
    assert talk.step() == "Paid 1: sent. {other}"


def test_a_script_spans_user_turns_and_repeats_its_last_word():
    talk = Conversation(
        script=["Which account?", {"tool": "f"}, "Done."], tools=[tool("f", account=STRING)]
    )
    assert talk.step() == "Which account?"
    talk.say("It is B7.")
    assert talk.step("ok") == [("f", {"account": "B7"})]
    assert [talk.step(), talk.step()] == ["Done.", "Done."]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("s.json", '[{"tool": "f", "arguments": {"A": 1}}, "Done."]'),
        (
            "s.json",
            '\ufeff{"format": 1,\r\n"Steps": [{"Tool": "f", "arguments": {"A": 1}}, "Done."]}',
        ),
        (
            "S.TOML",
            '\ufeff[[steps]]\r\ntool="f"\r\narguments = {A=1}\r\n\r\n[[steps]]\r\ntext = "Done."',
        ),
    ],
)
def test_script_files_as_people_save_them(tmp_path, name, text):
    (tmp_path / name).write_bytes(text.encode())
    assert load_script(tmp_path / name) == load_script(
        [{"tool": "f", "arguments": {"A": 1}}, "Done."]
    )


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("s.json", "", "is empty"),
        ("s.json", '[{"tool": ', "cut short"),
        ("s.toml", "[[steps", "not valid TOML"),
        ("s.toml", "", "one or more steps"),
        ("s.json", '{"format": 2, "steps": ["a"], "new": 1}', "Upgrade"),
        ("s.json", '{"verdict": "failed"}', "unknown field 'verdict'"),
        (
            "s.json",
            '["a", {"tol": "f"}]',
            "step 2, has the unknown field 'tol'. Did you mean 'tool'",
        ),
        ("s.json", '[{"arguments": {}}]', "name of a tool"),
        ("s.json", '[{"tool": "f", "arguments": 1}]', "not an object"),
        ("s.json", "[5]", "must be an object"),
    ],
)
def test_a_bad_script_names_its_file_and_the_cause(tmp_path, name, text, cause):
    (tmp_path / name).write_text(text)
    with pytest.raises(UsageError, match=f"{name}.*{cause}"):
        load_script(tmp_path / name)
