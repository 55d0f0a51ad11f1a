import json
from itertools import count

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agentic_chaos.protocols import mcp
from agentic_chaos.protocols.classify import Classifier
from agentic_chaos.protocols.http import Request, Response

PROGRESS = b'event: message\r\ndata: {"jsonrpc":"2.0","method":"notifications/progress"}\r\n\r\n'


def plain(answer):
    body = json.dumps({"jsonrpc": "2.0", "id": 1, **answer}).encode()
    return Response(200, [("Content-Type", "application/json")], body)


def streamed(answer):
    body = PROGRESS + b"event: message\r\ndata: " + plain(answer).body + b"\r\n\r\n"
    return Response(200, [("Content-Type", "text/event-stream")], body)


both_forms = pytest.mark.parametrize("form", [plain, streamed])


def request(method, **params):
    return {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}


def protocol(body):
    return (
        Classifier().classify(Request("POST", "stdio://a", [], json.dumps(body).encode())).protocol
    )


PAY = protocol(request("tools/call", name="pay"))


@pytest.mark.parametrize(
    ("body", "tool"),
    [
        (request("tools/call", name="pay"), "pay"),
        (request("resources/read", uri="bank://terms"), "bank://terms"),
        (request("prompts/get", name="greet"), "greet"),
        (request("initialize"), None),
        (request("server/discover"), None),
        (request("tools/list"), None),
        ({"jsonrpc": "2.0", "method": "notifications/initialized"}, None),
        ({"jsonrpc": "2.0", "id": 0, "result": {}}, None),
    ],
)
def test_only_three_methods_are_calls(body, tool):
    assert (mcp.message(body).tool, mcp.message(body).housekeeping) == (tool, tool is None)


def test_the_write_of_another_json_rpc_service_is_not_housekeeping():
    assert mcp.message(request("eth_sendTransaction")) is None


def test_attempts_at_one_call_have_one_identity():
    first = request("tools/call", name="pay", arguments={"id": 5})
    again = request("tools/call", name="pay", arguments={"id": 5}, _meta={"progressToken": 2})
    other = request("tools/call", name="pay", arguments={"id": 6})
    assert protocol(first).data() == protocol({**again, "id": 2}).data() != protocol(other).data()


@both_forms
def test_the_id_of_any_json_rpc_request_is_not_data(form):
    first, again = (protocol(request("eth_getBalance", id=5) | {"id": n}) for n in (1, 2))
    assert first.data() == again.data() != protocol(request("eth_getBalance", id=6)).data()
    assert mcp.read_answer(again.readdress(form({"result": "0x1"})))["id"] == 2


@both_forms
@pytest.mark.parametrize(
    ("answer", "content"),
    [
        ({"result": {"content": [{"text": '{"a": 1}'}], "structuredContent": {"a": 1}}}, {"a": 1}),
        ({"result": {"content": [{"text": "1"}], "structuredContent": {"result": 1}}}, 1),
        ({"result": {"content": [{"text": "Paid."}, {"text": "[2]"}]}}, ["Paid.", [2]]),
        ({"error": {"message": "No."}}, {"message": "No."}),
    ],
)
def test_a_result_comes_out_of_its_envelope(form, answer, content):
    assert PAY.result(form(answer)) == content


@both_forms
def test_readdressing_changes_only_the_id(form):
    reply = form({"result": {"id": 1}})
    moved = mcp.readdress(reply, "b")
    assert mcp.read_answer(moved) == {"jsonrpc": "2.0", "id": "b", "result": {"id": 1}}
    assert moved.body.startswith(PROGRESS) == (form is streamed)
    assert mcp.readdress(reply, 1) == reply


@both_forms
@pytest.mark.parametrize(
    ("answer", "landed"),
    [
        ({"result": {"content": []}}, True),
        ({"result": {"resultType": "task", "taskId": "t"}}, True),
        ({"result": {"isError": True}}, False),
        ({"result": {"resultType": "input_required"}}, False),
        ({"error": {"code": -32603}}, False),
    ],
)
def test_only_a_complete_result_or_a_task_is_a_success(form, answer, landed):
    assert PAY.succeeded(form(answer)) is landed


@both_forms
@pytest.mark.parametrize(
    ("text", "structured", "edited"),
    [
        ('{\n"a": 1}', {"a": 1}, 7),
        ("1", {"result": 1}, {"result": 7}),
        ("1", {"result": "1"}, {"result": 7}),
    ],
)
def test_copies_of_a_result_agree_after_a_random_edit(form, text, structured, edited):
    result = {"content": [{"type": "text", "text": text}], "structuredContent": structured}
    draws = count(7)
    reply = PAY.edit_result(form({"result": result}), lambda value: next(draws))
    assert mcp.read_result(reply) == {
        "content": [{"type": "text", "text": "7"}],
        "structuredContent": edited,
    }


def test_errors_and_unchanged_results_are_not_edited():
    failure = PAY.tool_error("no")
    assert PAY.edit_result(failure, str.upper) is None
    assert PAY.edit_result(plain({"result": {"content": [{"text": "OK"}]}}), str.upper) is None


@pytest.mark.parametrize(
    ("name", "arguments", "more", "complaint"),
    [
        ("pay", {"amount": 1}, {}, None),
        ("pay", {}, {}, "Error: missing required arguments: amount"),
        ("pay_v2", {}, {}, "Unknown tool: pay_v2"),
        ("pay_v2", {}, {"nextCursor": "page 2"}, None),
    ],
)
def test_a_listing_tells_which_calls_are_refused(name, arguments, more, complaint):
    tools = [{"name": "pay", "inputSchema": {"required": ["amount"]}}]
    call = request("tools/call", name=name, arguments=arguments)
    refusal = protocol(call).rejection(plain({"result": {"tools": tools, **more}}))
    assert refusal == (complaint and PAY.tool_error(complaint))


def test_a_replay_answers_a_task_update_itself():
    assert PAY.succeeded(protocol(request("tasks/update", taskId="t")).acknowledgement())
    assert protocol(request("tasks/get", taskId="t")).acknowledgement() is None


FIELDS = "id method params name arguments result error content text tools structuredContent"
any_json = st.recursive(
    st.none() | st.integers() | st.sampled_from(["tools/call", "[1]", "\ud800"]),
    lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from(FIELDS.split()), inner),
    max_leaves=12,
)


@settings(derandomize=True, max_examples=100, deadline=None)
@given(any_json, st.sampled_from([plain, streamed]))
def test_any_shape_is_tolerated(value, form):
    assert mcp.message({**request("tools/call"), "params": value}).method == "tools/call"
    reply = form({"result": value})
    assert isinstance(mcp.tool_hints(reply), dict)
    assert PAY.edit_result(reply, lambda same: same) is None
    assert mcp.read_answer(mcp.readdress(reply, 9))["result"] == value
    assert mcp.read_answer(PAY.truncate(reply)) is None
