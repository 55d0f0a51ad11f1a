import copy

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agentic_chaos.protocols.providers.conversation import ToolCall, ToolResult, Turn
from agentic_chaos.protocols.providers.dialects import DIALECTS, dialect_shaped_like
from agentic_chaos.protocols.providers.interactions import INTERACTIONS
from tests.support.histories import WITH_TOOLS, body_of

CHAT, RESPONSES, ANTHROPIC, GEMINI, GATEWAY, CONVERSE, INVOKE, OLLAMA, *_ = DIALECTS
each_dialect = pytest.mark.parametrize("dialect", WITH_TOOLS, ids=lambda dialect: dialect.name)
ROUND = [("calls", "a"), ("results", "a")]


@st.composite
def conversations(draw):
    entries = ["system"] * draw(st.booleans())
    for exchange in range(draw(st.integers(1, 3))):
        entries += ["assistant", "user"] if exchange else ["user"]
        for calls in draw(st.lists(st.integers(1, 2), max_size=3)):
            ids = [f"{len(entries)}-{n}" for n in range(calls)]
            entries += [("calls", ids), ("results", ids)]
    return entries


@each_dialect
def test_every_dialect_reads_as_the_same_turns(dialect):
    body = body_of(dialect, ["system", "user", *ROUND, "assistant"])
    assert dialect.turns(body) == [
        Turn("system", "system 0"),
        Turn("user", "user 1"),
        Turn("assistant", tool_calls=(ToolCall("a", "f", "{}"),)),
        Turn("tool", results=(ToolResult("a", "results 3"),)),
        Turn("assistant", "assistant 4"),
    ]
    assert dialect.settings(body).keys() - {"toolConfig"} == {"model"}


def test_images_tell_turns_apart_and_cache_marks_do_not():
    def turns(data, **extra):
        content = [{"type": "image", "source": {"data": data}, **extra}]
        return ANTHROPIC.turns({"messages": [{"role": "user", "content": content}]})

    assert turns("a" * 9999) == turns("a" * 9999, cache_control={}) != turns("b" * 9999)
    assert len(turns("a" * 9999)[0].text) < 30


def test_gemini_calls_without_ids_pair_by_name_in_either_spelling():
    call = {"role": "model", "parts": {"function_call": {"name": "f"}}}
    answer = {"parts": [{"function_response": {"name": "f", "response": {"error": "no"}}}]}
    asked, answered = GEMINI.turns({"contents": [call, answer]})
    assert asked.tool_calls == (ToolCall("f", "f", "{}"),)
    assert answered.results == (ToolResult("f", '{"error": "no"}', True),)


@pytest.mark.parametrize(
    ("dialect", "orphan", "unanswered"),
    [
        (CHAT, "must be a response to a preceeding", "must be followed by tool messages"),
        (RESPONSES, "No tool call found for function call output", "No tool output found"),
        (ANTHROPIC, "unexpected `tool_use_id` found", "without `tool_result` blocks immediately"),
        (GEMINI, "comes immediately after a function call", "number of function response parts"),
        (GATEWAY, "No tool call found", "No result found for tool call"),
        (
            CONVERSE,
            "blocks at messages.0.content exceeds",
            "Expected toolResult blocks at messages.2",
        ),
    ],
)
def test_broken_pairs_are_rejected_in_the_providers_words(dialect, orphan, unanswered):
    assert orphan in dialect.history_error(body_of(dialect, ["user", ("results", "a")]))
    for rest in (["user"], [("results", "a")]):
        assert unanswered in dialect.history_error(
            body_of(dialect, ["user", ("calls", "ab"), *rest])
        )


def test_repeated_ids_and_empty_turns_are_rejected():
    assert "must be unique" in ANTHROPIC.history_error(body_of(ANTHROPIC, ["user", *ROUND, *ROUND]))
    assert "Duplicate item" in RESPONSES.history_error({"input": [{"id": "a"}, {"id": "a"}]})
    said = [{"role": "user", "content": "hi"}, {"role": "assistant", "content": None}]
    assert "got null" in CHAT.history_error({"messages": said})
    assert ANTHROPIC.history_error({"messages": said}) is None
    assert "non-empty" in ANTHROPIC.history_error({"messages": said + said[:1]})


def rules_broken(dialect, body):
    return [violation.rule for violation in dialect.violations(body)]


@pytest.mark.parametrize("dialect", [CHAT, ANTHROPIC])
def test_a_call_takes_one_result(dialect):
    body = body_of(dialect, ["user", ("calls", "a"), ("results", "aa")])
    assert rules_broken(dialect, body) == ["repeated result"]


def test_chat_takes_a_result_for_each_of_two_calls_with_one_id():
    assert rules_broken(CHAT, body_of(CHAT, ["user", ("calls", "aa"), ("results", "aa")])) == []


def test_hollow_parts_are_rejected():
    chat = body_of(CHAT, ["user", *ROUND, "assistant"])
    chat["messages"][2]["content"], chat["messages"][3]["tool_calls"] = None, []
    assert rules_broken(CHAT, chat) == ["null result", "empty calls"]
    blank = [{"role": "user", "content": [{"type": "text", "text": ""}]}]
    assert rules_broken(ANTHROPIC, {"messages": blank}) == ["empty text"]
    thought = {"type": "reasoning", "id": "rs_1"}
    for role, broken in (("user", ["lone reasoning"]), ("assistant", [])):
        said = {"role": role, "content": "hi"}
        assert rules_broken(RESPONSES, {"input": [thought, said]}) == broken


def test_bedrock_rejects_blank_blocks_and_tool_blocks_with_no_tools():
    body = body_of(CONVERSE, ["user", *ROUND, "assistant", "user"])
    del body["toolConfig"]
    _, _, result, said, last = body["messages"]
    result["content"][0]["toolResult"] |= {"status": "error", "content": []}
    said["content"], last["content"] = [], [{"text": " "}]
    assert rules_broken(CONVERSE, body) == [
        "no tools",
        "empty error",
        "empty message",
        "empty text",
    ]


def test_ollama_pairs_results_by_name_and_else_in_order():
    calls = [{"function": {"name": name, "arguments": {}}} for name in "fgh"]
    results = [{"role": "tool", "tool_name": "g"}, {"role": "tool"}, {"role": "tool"}]
    turns = OLLAMA.turns({"messages": [{"role": "assistant", "tool_calls": calls}, *results]})
    assert [turn.results[0].call_id for turn in turns[1:]] == ["g", "f", "h"]


def test_steps_that_the_client_keeps_need_their_calls_and_signed_thoughts():
    body = body_of(INTERACTIONS, ["user", *ROUND]) | {"store": False}
    assert rules_broken(INTERACTIONS, body) == []
    body["input"][1]["signature"] = ""
    assert rules_broken(INTERACTIONS, body) == ["unsigned call"]
    result = body_of(INTERACTIONS, [("results", "a")])
    assert rules_broken(INTERACTIONS, result) == ["unasked result"]
    assert rules_broken(INTERACTIONS, result | {"previous_interaction_id": "v1_a"}) == []


@pytest.mark.parametrize(
    "given", ["hi", {"type": "text", "text": "hi"}, [{"type": "text", "text": "hi"}]]
)
def test_an_interactions_input_may_be_bare_content(given):
    assert INTERACTIONS.turns({"input": given}) == [Turn("user", "hi")]


def test_only_the_opening_of_a_continued_thread_may_answer_a_stored_call():
    threads = ANTHROPIC.variant([], b'{"thread": {}}')
    link = {"thread": {"type": "continue", "previous_message_id": "msg_1"}}
    assert rules_broken(threads, body_of(ANTHROPIC, [("results", "a")]) | link) == []
    later = body_of(ANTHROPIC, ["user", "assistant", ("results", "a")]) | link
    assert rules_broken(threads, later) == ["unasked result"]


@pytest.mark.parametrize("stored", ["previous_response_id", "conversation"])
def test_a_result_may_answer_a_stored_call_and_is_never_dropped(stored):
    body = body_of(RESPONSES, [("results", "a"), "user"]) | {stored: "x"}
    assert RESPONSES.history_error(body) is None
    assert RESPONSES.droppable(body) == []


@pytest.mark.parametrize("dialect", [ANTHROPIC, GEMINI])
def test_results_may_come_in_several_messages(dialect):
    body = body_of(dialect, ["user", ("calls", "ab"), ("results", "a"), ("results", "b"), "user"])
    assert dialect.history_error(body) is None


def test_a_running_call_takes_later_results_and_is_dropped_with_them():
    body = body_of(ANTHROPIC, ["user", *ROUND, "assistant", ("results", "a"), "assistant", "user"])
    assert ANTHROPIC.history_error(body) is not None
    body["messages"][2]["content"][0]["status"] = "running"
    assert ANTHROPIC.history_error(body) is None
    assert ANTHROPIC.droppable(body) == [[0, 1, 2, 3, 4, 5]]


def test_droppable_groups():
    entries = ["system", "user", "assistant", "user", *ROUND, ("calls", "b"), ("results", "b")]
    assert CHAT.droppable(body_of(CHAT, entries)) == [[1], [2], [4, 5]]
    assert RESPONSES.droppable(body_of(RESPONSES, entries)) == [[0], [1], [3, 4, 5]]
    assert GEMINI.droppable(body_of(GEMINI, entries)) == [[0, 1], [3, 4]]


@each_dialect
@settings(derandomize=True, deadline=None, max_examples=50)
@given(entries=conversations(), random=st.randoms(use_true_random=False))
def test_any_edit_of_a_valid_history_is_valid(dialect, entries, random):
    body = body_of(dialect, entries)
    original, before = copy.deepcopy(body), dialect.turns(body)
    dropped = dialect.drop(body, [g for g in dialect.droppable(body) if random.random() < 0.5])
    with_system, mode = dialect.add_system_text(body, "ADDED")
    with_user = dialect.add_user_text(body, "ADDED")

    assert body == original
    assert [dialect.history_error(b) for b in (body, dropped, with_system, with_user)] == [None] * 4
    after, prompt = dialect.turns(dropped), [turn for turn in before if turn.role == "user"][-1]
    assert after[-1] == before[-1]
    assert prompt in after
    assert (after[0].role == "system") == (entries[0] == "system") == (mode == "system_append")
    if dialect.opens_with_user:
        assert next(turn.role for turn in after if turn.role != "system") == "user"
    assert dialect.turns(with_system)[0].text.endswith("ADDED")
    assert [prompt.text, "ADDED"] in [
        t.text.replace("\n\n", "\n").split("\n") for t in dialect.turns(with_user)
    ]


@pytest.mark.parametrize("dialect", [CHAT, ANTHROPIC, GEMINI])
def test_a_body_is_known_by_its_shape(dialect):
    assert dialect_shaped_like(body_of(dialect, ["user", *ROUND])) is dialect
