"""Faults on plain HTTP tools and on MCP calls."""

import json

import pytest
import requests

from agentic_chaos import chaos_session
from agentic_chaos.chaos.draws import seeded
from agentic_chaos.chaos.faults import FAULT_REGISTRY
from agentic_chaos.chaos.faults.wire_catalogue import WIRE_FAULTS
from agentic_chaos.protocols import mcp, sse
from agentic_chaos.protocols.classify import Classifier
from agentic_chaos.protocols.http import Request, Response
from tests.support.account_service import ACCOUNT, account_service

ANY_CALL = {"latency", "connection_drop", "stall", "outage", "gaslighter"}
STATUSES = {"rate_limit", "server_error", "overloaded", "gateway_html"}
RESULTS = {"truncated_json", "mutator"}
MCP_CALL = {"jsonrpc": "2.0", "id": 7, "method": "tools/call", "params": {"name": "pay"}}


@pytest.fixture
def service():
    with account_service() as service:
        yield service


def hit(fault, method, url):
    with chaos_session([seeded(fault)], intercept=True) as session:
        try:
            return requests.request(method, url, timeout=30), dict(session.event_counts)
        except requests.RequestException as error:
            return error, dict(session.event_counts)


@pytest.mark.parametrize(
    ("fault", "status"),
    [("rate_limit", 429), ("server_error", 500), ("overloaded", 503), ("gateway_html", 502)],
)
def test_a_refused_write_is_never_sent(service, fault, status):
    reply, _ = hit(fault, "POST", f"{service.url}/pay")
    assert (reply.status_code, service.received) == (status, [])


@pytest.mark.parametrize("fault", ["error_body", "html_body", "truncated_json", "mutator"])
def test_status_200_stands_only_for_a_write_that_happened(service, fault):
    reply, fired = hit(fault, "POST", f"{service.url}/pay")
    assert (reply.status_code, fired, len(service.received)) == (200, {fault: 1}, 1)
    assert reply.text != json.dumps(ACCOUNT)


@pytest.mark.parametrize("fault", ["error_body", "html_body", "truncated_json", "mutator"])
def test_a_tool_that_fetches_a_page_gets_its_page(service, fault):
    reply, fired = hit(fault, "GET", f"{service.url}/page")
    assert (reply.text, fired) == ("<p>Balance: 1250.5</p>", {})


def test_a_write_lands_and_its_reply_is_lost(service, waits):
    error, _ = hit("timeout_after_commit", "POST", f"{service.url}/pay")
    assert isinstance(error, requests.ReadTimeout)
    assert [request.path for request in service.received] == ["/pay"]


def test_an_outage_stays_with_its_tool(service):
    with chaos_session(at="0:outage", intercept=True):
        statuses = [requests.get(service.url + path).status_code for path in ("/a", "/b", "/a")]
    assert statuses == [503, 200, 503]


READS = {*STATUSES, "huge_tool_result"}


def classified(method, url, body=b"", headers=()):
    return Classifier().classify(Request(method, url, list(headers), body))


def mcp_call(url="http://127.0.0.1/mcp"):
    return classified("POST", url, json.dumps(MCP_CALL).encode())


@pytest.mark.parametrize(
    ("call", "suited"),
    [
        (classified("HEAD", "http://127.0.0.1/a"), STATUSES),
        (classified("GET", "http://127.0.0.1/a", headers=[("Accept", "text/html")]), READS),
        (classified("GET", "http://127.0.0.1/a"), {*READS, *RESULTS, "error_body", "html_body"}),
        (mcp_call(), {*STATUSES, *RESULTS, "html_body", "rpc_error", "timeout_after_commit"}),
        (mcp_call("stdio://bank"), {*RESULTS, "rpc_error", "timeout_after_commit"}),
    ],
    ids=["head", "page", "read", "mcp over http", "mcp over stdio"],
)
def test_which_faults_suit_a_tool(call, suited):
    assert {kind.name for kind in WIRE_FAULTS if kind().applies(call)} == ANY_CALL | suited


def test_mcp_fails_with_a_status_over_http_and_with_an_rpc_error_over_stdio():
    outage = FAULT_REGISTRY["outage"]()
    assert outage.on_wire(mcp_call()).answer.status == 503
    for fault, url in ((outage, "stdio://bank"), (seeded("rpc_error"), "http://127.0.0.1/mcp")):
        answer = fault.on_wire(mcp_call(url)).answer
        said = json.loads(answer.body)
        assert (answer.status, said["id"], said["error"]["code"]) == (200, 7, -32603)


@pytest.mark.parametrize("as_stream", [False, True])
def test_a_mutated_mcp_result_keeps_its_envelope(as_stream):
    result = {"content": [{"type": "text", "text": '{"sum": 5}'}], "structuredContent": {"sum": 5}}
    answer = {"jsonrpc": "2.0", "id": 7, "result": result}
    kind = "text/event-stream" if as_stream else "application/json"
    body = sse.event(answer, "message").raw if as_stream else json.dumps(answer).encode()
    edited = (
        seeded("mutator").on_wire(mcp_call()).edit(Response(200, [("content-type", kind)], body))
    )
    assert mcp.read_answer(edited)["id"] == 7
    assert mcp.read_result(edited) == {
        "content": [{"type": "text", "text": '{"sum": 50}'}],
        "structuredContent": {"sum": 50},
    }
