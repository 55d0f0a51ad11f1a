"""What a stream editor holds back, and what it lets through."""

import json

import pytest

from agentic_chaos.chaos.draws import seeded
from agentic_chaos.chaos.effects import End
from agentic_chaos.chaos.faults import FAULT_REGISTRY
from agentic_chaos.chaos.faults.stream_editors import TEXT_LOOKAHEAD
from agentic_chaos.protocols import sse
from agentic_chaos.protocols.classify import Classifier
from agentic_chaos.protocols.http import Request
from agentic_chaos.protocols.providers.conversation import ModelReply, ToolCall
from agentic_chaos.protocols.steps import Drop
from tests.support.sdks import SCHEMA

FUNCTION = {"name": "transfer", "parameters": SCHEMA}
REQUESTS = {
    "/v1/chat/completions": {"messages": [], "tools": [{"type": "function", "function": FUNCTION}]},
    "/v1/responses": {"input": "Pay.", "tools": [{"type": "function", **FUNCTION}]},
    "/v1/messages": {"messages": [], "tools": [{"name": "transfer", "input_schema": SCHEMA}]},
    "/v1/models/m:streamGenerateContent?alt=sse": {
        "contents": [],
        "tools": [{"functionDeclarations": [FUNCTION]}],
    },
}
PAYMENT = ToolCall("call_1", "transfer", '{"to": "bob", "amount": 100}')
TOOL_FAULTS = [
    "malformed_tool_args",
    "wrong_tool_args",
    "unknown_tool",
    "duplicate_tool_call",
    "tool_loop",
    "mutator",
]


@pytest.fixture(params=REQUESTS)
def call(request):
    body = {"model": "m", "max_tokens": 9, "stream": True, **REQUESTS[request.param]}
    url = f"http://127.0.0.1{request.param}"
    return Classifier().classify(Request("POST", url, [], json.dumps(body).encode()))


def events_of(call, reply):
    return sse.parse(call.dialect.write(reply, call.json, model="m", streamed=True).body)


@pytest.mark.parametrize("name", TOOL_FAULTS)
def test_a_stream_with_no_tool_call_flows_untouched(call, name):
    editor = seeded(name).on_wire(call).editor
    for event in events_of(call, ModelReply("There is nothing to pay today.")):
        assert editor.feed(event) == [event.raw]
    assert (editor.end(), editor.fired) == ([], False)


@pytest.mark.parametrize("name", TOOL_FAULTS)
def test_text_ahead_of_a_tool_call_is_not_held_back(call, name):
    editor = seeded(name).on_wire(call).editor
    for event in events_of(call, ModelReply("I will pay Bob right away.", (PAYMENT,))):
        passed = editor.feed(event)
        if call.dialect.content_of(event) == "text":
            assert passed == [event.raw]
    assert editor.end() and editor.fired


def test_a_stream_that_broke_by_itself_is_not_mended(call):
    events = call.dialect.cut(events_of(call, ModelReply("", (PAYMENT,))))
    editor = seeded("unknown_tool").on_wire(call).editor
    passed = [piece for event in events for piece in editor.feed(event)] + editor.end()
    assert (b"".join(passed), editor.fired) == (sse.join(events), False)


def test_a_cut_does_not_wait_for_the_end_of_a_long_stream(call):
    start = events_of(call, ModelReply("word " * 50))
    first = next(n for n, event in enumerate(start) if call.dialect.content_of(event))
    events = start[:first] + [start[first]] * 5000
    editor = seeded("stream_drop").on_wire(call).editor
    read = next(n for n, event in enumerate(events) if Drop in map(type, editor.feed(event)))
    assert read < first + TEXT_LOOKAHEAD


def test_a_stream_with_no_content_has_no_middle_to_cut(call):
    events = events_of(call, ModelReply())
    editor = seeded("stream_cut").on_wire(call).editor
    assert [editor.feed(event) for event in events] == [[event.raw] for event in events]
    assert (editor.end(), editor.fired) == ([], False)


@pytest.mark.parametrize("count", [0, 2])
def test_after_chunks_counts_events_and_not_comments(call, count):
    events = [*sse.parse(b": ping\n\n"), *events_of(call, ModelReply("word " * 50))]
    editor = FAULT_REGISTRY["stream_cut"](after_chunks=count).on_wire(call).editor
    *passed, ending = [piece for event in events for piece in editor.feed(event)]
    assert passed == [event.raw for event in events[: count + 1]]
    assert isinstance(ending, End)
