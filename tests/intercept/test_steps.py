"""Each step, at every door. An injected failure must raise what the real failure raises."""

import asyncio
import gzip

import pytest

from agentic_chaos.intercept.bugs import OwnBug
from agentic_chaos.protocols.http import Head, Response, with_body, with_header
from agentic_chaos.protocols.steps import Begin, Drop, Emit, Read, Relay, Respond, Send, Stall, Wait
from agentic_chaos.safety import ChaosAbortedError
from tests.support.doors import DOORS, Script
from tests.support.raw_server import HANG_UP, SILENCE, STREAM, RawServer, body_of, chunk
from tests.support.waiting import wait_until

BEGIN = Begin(Head(200, [("content-type", "text/event-stream")]))
in_process = pytest.mark.parametrize("door", DOORS[:-1], ids=lambda door: door.name)

# What a failing server does, the steps that imitate it, and how the exchange ends for each.
FAILURES = {
    "drop": ([HANG_UP], [Drop()], "error", "complete"),
    "stall": ([SILENCE], [Stall()], "timeout", "timeout"),
    "stream drop": (
        [STREAM, chunk(b"one"), HANG_UP],
        [BEGIN, Emit(b"one"), Drop()],
        "error",
        "complete",
    ),
    "stream stall": (
        [STREAM, chunk(b"one"), SILENCE],
        [BEGIN, Emit(b"one"), Stall()],
        "timeout",
        "timeout",
    ),
}


def failure_of(call, *args, **ask):
    with pytest.raises(Exception) as caught:
        call(*args, **ask)
    return type(caught.value)


def lowered(headers):
    return {
        tuple(str(p, "ascii").lower() if type(p) is bytes else p.lower() for p in pair)
        for pair in headers
    }


@pytest.mark.parametrize("name", FAILURES)
def test_real_relayed_and_injected_failures_raise_alike(door, name):
    parts, steps, *endings = FAILURES[name]
    relayed, injected = Script(), Script(*steps)
    timeout = 0.15 if "stall" in name else 20
    with RawServer(*parts) as server:
        real = failure_of(door.without_us, server.url, timeout=timeout)
        assert failure_of(door.call, injected, server.url, timeout=timeout) is real
        if (door.name, name) == ("proxy", "drop"):
            assert door.call(relayed, server.url).status == 502
        else:
            assert failure_of(door.call, relayed, server.url, timeout=timeout) is real
    if door.name == "proxy":  # it only sees its client go
        endings = [ending.replace("timeout", "closed") for ending in endings]
    assert relayed.endings + injected.endings == endings
    assert relayed.bugs + injected.bugs == []


@in_process
def test_an_unreachable_service_raises_as_usual(door, dead_url):
    script = Script()
    assert failure_of(door.call, script, dead_url) is failure_of(door.without_us, dead_url)
    assert script.endings == ["error" if door.name == "custom adapter" else "unreachable"]


def test_respond_needs_no_server(door, dead_url):
    script = Script(Respond(Response(429, [("Retry-After", "2")], b"slow down")))
    got = door.call(script, dead_url.replace("http", "https", door.name != "custom adapter"))
    assert (got.status, got.body, script.endings) == (429, b"slow down", ["complete"])
    assert lowered(got.headers) == {("retry-after", "2"), ("content-length", "9")}


def test_the_real_reply_can_be_read_and_replaced(door):
    script = Script(Send(), Read(), Read(), Respond(Response(200, [], b"edited")))
    with RawServer() as server:
        assert door.call(script, server.url).body == b"edited"
    assert script.results[1:3] == [b"real", b""]


@pytest.mark.parametrize("body", [b"{}", [b"{", b"}"]], ids=["sized", "chunked"])
def test_the_request_can_be_replaced(door, body):
    def edit(request):
        marked = request._replace(headers=with_header(request.headers, "x-edit", "1"))
        return Send(with_body(marked, b'{"longer": true}'))

    with RawServer() as server:
        assert door.call(Script(edit, Relay()), server.url, "/p?q=1", body=body).body == b"real"
    [request] = server.requests
    assert request.startswith(b"POST /p?q=1 ") and b"x-edit: 1" in request
    assert body_of(request) == b'{"longer": true}' and b"chunked" not in request


def test_a_stream_is_emitted_as_the_client_reads(door, dead_url):
    script = Script(BEGIN, Emit(b"one"), Emit(b""), Wait(0.01), Emit(b"two"))
    assert door.call(script, dead_url).body == b"onetwo"
    assert script.endings == ["complete"]


def test_an_emitted_body_is_decoded_once(door, dead_url):
    packed = gzip.compress(b"hello")
    head = Head(200, [("content-encoding", "gzip"), ("content-length", "999")])
    got = door.call(Script(Begin(head), Emit(packed[:9]), Emit(packed[9:])), dead_url)
    assert got.body == (packed if door.name == "urllib" else b"hello")


def test_a_real_stream_that_is_replaced_is_closed(door):
    script = Script(Send(), Read(), BEGIN, Emit(b"cut"))
    with (
        RawServer(STREAM, chunk(b"one"), SILENCE) as server,
        door.opened(script, server.url) as call,
    ):
        assert call().body == b"cut"
        wait_until(lambda: not server.open_connections)


def test_a_line_break_in_a_header_adds_no_header(door, dead_url):
    got = door.call(Script(Respond(Response(200, [("a", "1\r\nb: 2")], b""))), dead_url)
    assert "b" not in dict(lowered(got.headers))


@in_process
@pytest.mark.parametrize(
    ("steps", "waited", "ending"),
    [
        ([Wait(3), BEGIN], [3], "complete"),
        ([Wait(9), BEGIN], [5], "timeout"),
        ([Wait(3), Wait(3), BEGIN], [3, 2], "timeout"),
        ([Wait(3), BEGIN, Wait(3), Emit(b"a"), Wait(3)], [3, 3, 3], "complete"),
        ([Stall(limit=1)], [1], "timeout"),
    ],
)
def test_waits_honour_the_clients_timeout(door, dead_url, waits, steps, waited, ending):
    script = Script(*steps)
    if ending == "timeout":
        failure_of(door.call, script, dead_url, timeout=5)
    else:
        door.call(script, dead_url, timeout=5)
    assert (waits, script.endings) == (waited, [ending])


def test_with_no_timeout_a_stall_ends_at_its_limit(door, dead_url, waits):
    script = Script(Stall(limit=700), Respond(Response(504, [], b"")))
    assert door.call(script, dead_url, timeout=None).status == 504
    assert waits == [700]


@in_process
def test_a_stall_with_a_message_times_out_a_client_that_set_no_timeout(door, dead_url, waits):
    with RawServer(SILENCE) as server:
        real = failure_of(door.without_us, server.url, timeout=0.05)
    with pytest.raises(asyncio.TimeoutError if door.name == "aiohttp" else real, match="simulated"):
        door.call(Script(Stall(7, "simulated")), dead_url, timeout=None)
    assert waits == [7]


def bug(request):
    raise KeyError("oops")


@pytest.mark.parametrize("where", ["open", "exchange"])
def test_our_bug_is_reported_and_sends_nothing(door, where):
    script = Script(bug)
    if where == "open":
        script.open = bug
    with RawServer() as server:
        if door.name == "proxy":
            assert b"bug in agentic-chaos" in door.call(script, server.url).body
        else:
            assert failure_of(door.call, script, server.url) is OwnBug
    assert server.requests == []
    assert len(script.bugs) == 1 and "KeyError" in script.bugs[0]


@pytest.mark.parametrize("steps", [(Send(), bug), (Send(), Relay(), bug)], ids=["before", "after"])
def test_our_bug_does_not_cost_the_client_a_real_reply(door, steps):
    script = Script(*steps)
    with RawServer() as server:
        assert door.call(script, server.url).body == b"real"
    assert (len(server.requests), len(script.bugs)) == (1, 1)


@in_process
@pytest.mark.parametrize("before", [(), (BEGIN, Emit(b"a"))], ids=["at once", "mid-stream"])
def test_the_breakers_abort_reaches_the_caller(door, dead_url, before):
    def abort(request):
        raise ChaosAbortedError("Chaos aborted: max_injections")

    script = Script(*before, abort)
    assert failure_of(door.call, script, dead_url) is ChaosAbortedError
    assert script.bugs == []
