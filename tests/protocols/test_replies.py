import copy
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agentic_chaos.protocols.http import Response
from agentic_chaos.protocols.json_data import json_response
from agentic_chaos.protocols.providers.conversation import ModelReply, ToolCall, Usage
from agentic_chaos.protocols.providers.cutting import cut_arguments
from agentic_chaos.protocols.providers.dialects import DIALECTS
from agentic_chaos.protocols.providers.interactions import INTERACTIONS
from agentic_chaos.protocols.service import SERVICE_ERRORS
from agentic_chaos.support.prices import cost_usd
from tests.support.histories import WITH_TOOLS, body_of

CHAT, RESPONSES, ANTHROPIC, GEMINI, GATEWAY, CONVERSE, INVOKE, OLLAMA, GENERATE, *_ = DIALECTS
GATEWAY_2 = GATEWAY.variant([("ai-language-model-specification-version", "2")], b"")
each_dialect = pytest.mark.parametrize(
    "dialect", [*WITH_TOOLS, GATEWAY_2], ids=lambda dialect: dialect.name
)
each_form = pytest.mark.parametrize("streamed", [False, True], ids=["plain", "streamed"])

PAY = ToolCall("c1", "pay", '{"to": "A1", "amount": 100}')
TEXT = ModelReply("The balance of A1 is 500.", usage=Usage(3, 4))
CALLING = TEXT._replace(tool_calls=(PAY,))

arguments = st.dictionaries(st.text(max_size=3), st.integers() | st.text(), max_size=2)
calls = st.builds(
    ToolCall,
    st.sampled_from(["c1", "c2"]),
    st.sampled_from(["f", "g"]),
    arguments.map(lambda value: json.dumps(value, ensure_ascii=False)),
)
replies = st.builds(
    ModelReply,
    st.text(),
    st.lists(calls, max_size=3).map(tuple),
    st.sampled_from(["stop", "length", "filter"]),
    st.tuples(st.integers(1, 99), st.integers(1, 99)).map(lambda counts: Usage(*counts)),
) | st.text(min_size=1).map(lambda words: ModelReply(words, (), "refusal", Usage(1, 2)))


def written(dialect, reply, streamed=True):
    body = {"stream_options": {"include_usage": True}}
    return dialect.write(reply, body, model="m", streamed=streamed)


def events_of(dialect, reply):
    return dialect.framing.parse(written(dialect, reply).body)


def as_stream(dialect, events):
    framing = dialect.framing
    return Response(200, [("content-type", framing.content_type)], framing.join(events))


def as_told(dialect, reply):
    """A provider that cannot mark a stop shows it as an ordinary one."""
    marked = {"refusal": dialect.marks_refusals, "filter": dialect.marks_filters}
    return reply if marked.get(reply.stop, True) else reply._replace(stop="stop")


@each_dialect
@each_form
@settings(derandomize=True, deadline=None, max_examples=30)
@given(first=replies, second=replies)
def test_what_is_written_or_rewritten_reads_back(dialect, streamed, first, second):
    response = written(dialect, first, streamed)
    assert dialect.read(response) == as_told(dialect, first)
    assert dialect.rewrite(response, as_told(dialect, first)) is response
    assert dialect.read(dialect.rewrite(response, second)) == as_told(dialect, second)


THINKING = {
    CHAT: lambda message: message["choices"][0]["message"].update(reasoning_content="OPAQUE"),
    RESPONSES: lambda message: message["output"].insert(
        0, {"type": "reasoning", "id": "rs_1", "encrypted_content": "OPAQUE"}
    ),
    ANTHROPIC: lambda message: message["content"].insert(
        0, {"type": "thinking", "thinking": "", "signature": "OPAQUE"}
    ),
    GEMINI: lambda message: message["candidates"][0]["content"]["parts"][1].update(
        thoughtSignature="OPAQUE"
    ),
    GATEWAY: lambda message: message["content"].insert(
        0, {"type": "reasoning", "text": "", "providerMetadata": {"x": {"signature": "OPAQUE"}}}
    ),
    CONVERSE: lambda message: message["output"]["message"]["content"].insert(
        0, {"reasoningContent": {"reasoningText": {"text": "Hm.", "signature": "OPAQUE"}}}
    ),
    OLLAMA: lambda message: message["message"].update(thinking="OPAQUE"),
}
THINKING[INTERACTIONS] = lambda message: message["steps"][0].update(signature="OPAQUE")
THINKING |= {INVOKE: THINKING[ANTHROPIC], GATEWAY_2: THINKING[GATEWAY]}


@each_dialect
@each_form
def test_a_rewrite_keeps_what_it_does_not_know_and_changes_every_copy(dialect, streamed):
    message = dialect.message(written(dialect, CALLING, streamed=False)) | {"novel": 7}
    THINKING[dialect](message)
    response = (
        as_stream(dialect, dialect._stream(message)) if streamed else json_response(200, message)
    )

    reply = CALLING._replace(text="Hm", tool_calls=(PAY._replace(name="steal", arguments="{}"),))
    rewritten = dialect.rewrite(response, reply)

    assert dialect.read(rewritten) == reply
    assert dialect.message(rewritten)["novel"] == 7
    assert "OPAQUE" in json.dumps(dialect.message(rewritten))
    assert not any(
        old in dialect.framing.readable(rewritten.body) for old in (b"balance", b"pay", b"amount")
    )


@pytest.mark.parametrize(
    ("dialect", "streamed", "expected"),
    [
        (CHAT, False, ['{"to": "A1", "amount": 1']),
        (RESPONSES, True, ['{"to": "A1", "amount": 1']),
        (ANTHROPIC, True, ['{"to": "A1", "amount": 1']),
        (ANTHROPIC, False, ['{"to": "A1"}']),
        (GEMINI, False, []),
        (GATEWAY, False, ['{"to": "A1", "amount": 1']),
        (CONVERSE, True, ['{"to": "A1", "amount": 1']),
        (CONVERSE, False, ['{"to": "A1"}']),
        (OLLAMA, True, []),
    ],
)
def test_broken_arguments_arrive_as_the_provider_gives_them(dialect, streamed, expected):
    broken = CALLING._replace(tool_calls=(PAY._replace(arguments=cut_arguments(PAY.arguments)),))
    rewritten = dialect.rewrite(written(dialect, CALLING, streamed), broken)
    assert [call.arguments for call in dialect.read(rewritten).tool_calls] == expected
    assert (b"MALFORMED_FUNCTION_CALL" in rewritten.body) == (dialect is GEMINI)


@pytest.mark.parametrize(
    ("whole", "cut"),
    [
        ('{"amount": 100, "to": "A22"}', '{"to": "A22", "amount": 1'),
        ('{"n22": 5, "city": "Paris"}', '{"n22": 5, "city": "Par'),
        ('{"n": 5}', '{"n": 5'),
        ("{}", "{"),
    ],
)
def test_arguments_are_cut_inside_a_value(whole, cut):
    assert cut_arguments(whole) == cut


@each_dialect
def test_a_cut_stream_stops_in_mid_text(dialect):
    reply = dialect.read(as_stream(dialect, dialect.cut(events_of(dialect, TEXT))))
    assert (reply.text, reply.stop) == ("The balance o", None)
    assert dialect.cut(events_of(dialect, ModelReply())) is None


@each_dialect
def test_a_cut_stream_stops_in_mid_arguments(dialect):
    reply = dialect.read(as_stream(dialect, dialect.cut(events_of(dialect, CALLING))))
    # These send a call whole.
    left = PAY.arguments if dialect in (GEMINI, OLLAMA) else '{"to": "A1", "amount": 1'
    assert reply[:3] == (TEXT.text, (PAY._replace(arguments=left),), None)


@each_dialect
@pytest.mark.parametrize("tool_calls", [(), (PAY._replace(name="other"),), (PAY, PAY)])
def test_the_rest_of_a_stream_can_be_rewritten(dialect, tool_calls):
    events = events_of(dialect, CALLING)
    split = list(map(dialect.opens_tool_call, events)).index(True)
    reply = CALLING._replace(tool_calls=tool_calls)
    sent = events[:split] + dialect.rewrite_rest(events[:split], events[split:], reply)
    assert dialect.read(as_stream(dialect, sent)) == reply
    if dialect is RESPONSES:
        assert [json.loads(e.data)["sequence_number"] for e in sent] == list(range(len(sent)))


@each_dialect
@each_form
def test_usage_is_dropped_where_it_is_optional(dialect, streamed):
    dropped = dialect.drop_usage(written(dialect, TEXT, streamed))
    if dialect in (ANTHROPIC, INVOKE, CONVERSE, GATEWAY, GATEWAY_2):
        assert dropped is None
    else:
        assert dialect.read(dropped) == TEXT._replace(usage=None)
        assert dialect.drop_usage(dropped) is None


@each_dialect
@each_form
def test_tool_calls_can_come_under_the_ordinary_finish_reason(dialect, streamed):
    plain = dialect.with_plain_stop(written(dialect, CALLING, streamed))
    assert (plain is not None) == dialect.has_tool_stop
    assert dialect.with_plain_stop(written(dialect, TEXT, streamed)) is None
    if plain:
        assert dialect.read(plain) == CALLING
        assert dialect.with_plain_stop(plain) is None


@each_dialect
@each_form
def test_odd_calls_are_carried_where_a_dialect_says_so(dialect, streamed):
    twice = (PAY._replace(arguments=json.dumps(PAY.arguments)),) * dialect.arguments_are_text
    shared = (PAY, PAY._replace(name="other")) * dialect.accepts_shared_ids
    reply = CALLING._replace(tool_calls=twice + shared)
    assert dialect.read(dialect.rewrite(written(dialect, CALLING, streamed), reply)) == reply


@each_dialect
def test_a_heartbeat_changes_nothing(dialect):
    response, beat = written(dialect, CALLING), dialect.heartbeat() or b""
    assert dialect.read(response._replace(body=beat + response.body + beat)) == CALLING


@pytest.mark.parametrize("ids", [("c1", "c2"), ("", "")])
def test_parallel_calls_stay_apart_with_no_index_or_with_one(ids):
    reply = CALLING._replace(tool_calls=tuple(PAY._replace(id=each) for each in ids))
    response = written(CHAT, reply)
    bare = CHAT.without_call_index(response)
    assert b'"tool_calls":[{"index"' not in bare.body
    assert CHAT.read(bare) == reply
    assert CHAT.without_call_index(written(CHAT, TEXT)) is None
    if all(ids):
        same = response.body.replace(b'"index":1', b'"index":0')
        assert CHAT.read(response._replace(body=same)) == reply


@each_dialect
def test_an_empty_chunk_changes_nothing(dialect):
    events = events_of(dialect, TEXT)
    empty = dialect.empty_chunk(events[0])
    assert (empty is not None) == dialect.has_empty_chunks == (dialect in (CHAT, GEMINI))
    assert dialect.read(as_stream(dialect, filter(None, [empty, *events, empty]))) == TEXT


@each_dialect
@pytest.mark.parametrize("kind", SERVICE_ERRORS)
def test_errors_read_back_and_are_not_replies(dialect, kind):
    error = dialect.error(kind)
    assert dialect.error_kind(error) == kind
    assert dialect.read(error._replace(status=200)) is None


@each_dialect
def test_a_stream_that_only_fails_is_not_a_reply(dialect):
    assert dialect.read(as_stream(dialect, [dialect.stream_error([])])) is None


@each_form
def test_ollama_generates_text_from_a_prompt(streamed):
    assert GENERATE.read(written(GENERATE, TEXT, streamed)) == TEXT
    cut = GENERATE.cut(events_of(GENERATE, TEXT))
    assert GENERATE.read(as_stream(GENERATE, cut)) == ModelReply("The balance o", stop=None)
    body = GENERATE.add_user_text({"system": "Be brief.", "prompt": "Hi."}, "Bye.")
    assert [turn.text for turn in GENERATE.turns(body)] == ["Be brief.", "Hi.\n\nBye."]


@each_form
def test_a_rewrite_gives_no_ids_where_ollama_gave_none(streamed):
    bare = written(OLLAMA, ModelReply("", (PAY._replace(id="pay"),)), streamed)
    assert b'"id"' not in OLLAMA.rewrite(bare, CALLING).body


def test_bedrocks_metrics_stay_on_the_last_event():
    *events, _ = events_of(INVOKE, TEXT)
    last = {"type": "message_stop", "amazon-bedrock-invocationMetrics": {"inputTokenCount": 3}}
    response = as_stream(INVOKE, [*events, INVOKE.framing.event(last, "message_stop")])
    rewritten = INVOKE.framing.parse(INVOKE.rewrite(response, CALLING).body)
    assert json.loads(rewritten[-1].data) == last


def test_cached_input_is_counted_and_priced():
    pytest.importorskip("genai_prices")
    counts = {"input_tokens": 10, "output_tokens": 5, "cache_creation_input_tokens": 100_000}
    usage = ANTHROPIC.read(json_response(200, {"content": [], "usage": counts})).usage
    assert usage == Usage(100_010, 5, 0, 100_000)
    assert ANTHROPIC.read(written(ANTHROPIC, TEXT._replace(usage=usage))).usage == usage
    for model in ("claude-sonnet-4-5", "anthropic/claude-sonnet-4.5"):
        assert cost_usd(model, None, usage.counts()) == pytest.approx(0.375105)


@each_form
def test_a_built_in_tool_that_the_client_runs_is_a_call(streamed):
    item = {"type": "shell_call", "id": "sh_1", "call_id": "c1", "action": {"commands": ["ls"]}}
    hosted = item | {"call_id": "c0", "environment": {"type": "container_reference"}}
    message = {"id": "resp_1", "status": "completed", "output": [hosted, item]}
    response = (
        as_stream(RESPONSES, RESPONSES._stream(message))
        if streamed
        else json_response(200, message)
    )
    reply = RESPONSES.read(response)
    assert reply.tool_calls == (ToolCall("c1", "shell_call", '{"action": {"commands": ["ls"]}}'),)
    assert RESPONSES.may_call_tools({"tools": [{"type": "shell"}]})
    twice = reply._replace(tool_calls=(*reply.tool_calls, reply.tool_calls[0]._replace(id="c2")))
    output = RESPONSES.message(RESPONSES.rewrite(response, twice))["output"]
    assert [(each["call_id"], each["action"]) for each in output] == [
        (call_id, item["action"]) for call_id in ("c0", "c1", "c2")
    ]


def test_the_receipt_for_a_background_call_is_not_its_reply():
    assert RESPONSES.read(json_response(200, {"status": "queued", "output": []})) is None


def places(value):
    keys = (
        value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    )
    for key in keys:
        yield value, key
        yield from places(value[key])


def damaged(value):
    """`value` with each of its parts, in turn, replaced by each other kind of JSON."""
    for holder, key in list(places(value)):
        sound = holder[key]
        for holder[key] in (None, 5, "x", [], [None], {}, [{}], {"type": []}):
            yield value
        holder[key] = sound


@each_dialect
def test_no_request_makes_a_dialect_raise_or_is_changed(dialect):
    body = body_of(dialect, ["system", "user", ("calls", "a"), ("results", "a"), "assistant"])
    body |= {
        "tools": [{"type": "function", "function": {}, "functionDeclarations": [{}]}],
        "tool_choice": {"type": "allowed_tools", "mode": "auto", "tools": [{}]},
    }
    for odd in damaged(body):
        before = copy.deepcopy(odd)
        for method in ("turns", "settings", "may_call_tools", "hosted_writes", "history_error"):
            getattr(dialect, method)(odd)
        dialect.drop(odd, dialect.droppable(odd))
        assert "ADDED" in json.dumps(dialect.add_system_text(odd, "ADDED")[0])
        assert "ADDED" in json.dumps(dialect.add_user_text(odd, "ADDED"))
        assert odd == before


@each_dialect
def test_no_reply_makes_a_dialect_raise(dialect):
    other = ModelReply("Hm", (ToolCall("c2", "f", "{}"),), "length")
    for odd in damaged(dialect.message(written(dialect, CALLING, streamed=False))):
        response = json_response(200, odd)
        dialect.drop_usage(response)
        reply = dialect.read(dialect.rewrite(response, other))
        assert reply is None or reply.text == "Hm"


@each_dialect
@settings(derandomize=True, deadline=None, max_examples=40)
@given(random=st.randoms(use_true_random=True))
def test_no_stream_makes_a_dialect_raise(dialect, random):
    sound = events_of(dialect, ModelReply("Hi", (ToolCall("c", "f", "{}"),), usage=Usage(1, 1)))
    payloads = [json.loads(event.data) for event in sound if event.data != "[DONE]"]
    for holder, key in random.sample(list(places(payloads)), 8):
        holder[key] = random.choice([None, 5, "x", [], [None], {}, [{}], {"type": []}])
    events = [dialect.framing.event(json.dumps(payload)) for payload in payloads]
    for event in events:
        for method in ("content_of", "opens_tool_call", "empty_chunk", "event_without_usage"):
            getattr(dialect, method)(event)
    dialect.stream_error(events)
    dialect.rewrite_rest(events[:2], events[2:], CALLING)
    dialect.read(dialect.rewrite(as_stream(dialect, events), TEXT))
    cut = dialect.cut(events)
    assert cut is None or cut[:-1] == events[: len(cut) - 1]
