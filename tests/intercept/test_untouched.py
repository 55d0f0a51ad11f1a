"""With no fault, client and server see at every door what they would see without it."""

import gzip
import threading

import brotli
import pytest

from agentic_chaos.intercept import uploads
from agentic_chaos.protocols.encoding import decode
from tests.support import zstd
from tests.support.doors import Script
from tests.support.raw_server import (
    HANG_UP,
    LAST_CHUNK,
    SILENCE,
    STREAM,
    RawServer,
    body_of,
    chunk,
    reply,
)
from tests.support.waiting import wait_until

OK = b'{"ok":true}'
EVENTS = [b"data: 1\r", b"\n\r\n: ping\n\n", b'data: "\xc3', b'\xa9\xe2\x80\xa8"\n\n']
MULTIPART = b'--b\r\nContent-Disposition: form-data; name="f"\r\n\r\n\xff\x00\xc7\r\n--b--\r\n'
JSON = ("Content-Type", "application/json")

REQUESTS = {
    "json": {"body": b'{"a": 1}', "headers": [JSON, ("X-Mixed-Case", "Kept")]},
    "get": {"method": "GET", "body": None, "path": "/a%2Fb?q=a%20b&q=2"},
    "patch": {"method": "PATCH"},
    "empty post": {"body": b""},
    "compressed": {"body": zstd.compress(OK), "headers": [JSON, ("Content-Encoding", "zstd")]},
    "chunked": {"body": [b'{"a":', b"1}"]},
    "multipart": {
        "body": MULTIPART,
        "headers": [("Content-Type", "multipart/form-data; boundary=b")],
    },
    "azure": {
        "path": "/openai/deployments/d/chat/completions?api-version=2024-06-01",
        "headers": [JSON, ("api-key", "k")],
    },
}

REPLIES = {
    "plain": [reply(OK, "X-Odd-CASE: caf\xe9", "Set-Cookie: a=1", "Set-Cookie: b=2")],
    "gzip": [reply(gzip.compress(OK), "Content-Encoding: gzip")],
    "br": [reply(brotli.compress(OK), "Content-Encoding: br")],
    "zstd": [reply(zstd.compress(OK), "Content-Encoding: zstd")],
    "error": [reply(b"no", "Retry-After: 3", status="429 Slow Down")],
    "empty": [reply(b"")],
    "no content": [b"HTTP/1.1 204 No Content\r\n\r\n"],
    "large": [reply(bytes(range(256)) * 2000)],
    "events": [STREAM, *map(chunk, EVENTS), LAST_CHUNK],
}


@pytest.mark.parametrize("name", REQUESTS)
def test_the_server_gets_the_same_bytes(door, name):
    script = Script()
    with RawServer() as server:
        door.without_us(server.url, **REQUESTS[name])
        door.call(script, server.url, **REQUESTS[name])
    direct, through = server.requests
    if door.name == "proxy":  # framing and keep-alive belong to each hop
        assert end_to_end(through) == end_to_end(direct)
        assert through.lower().count(b"content-length") + through.lower().count(b"chunked") <= 1
    else:
        assert through == direct
    [seen] = script.requests
    assert seen.body == body_of(direct)
    assert seen.url == server.url + direct.split()[1].decode()
    assert (script.endings, script.bugs) == (["complete"], [])


def end_to_end(request):
    lines = request.partition(b"\r\n\r\n")[0].split(b"\r\n")
    hops = (b"connection:", b"content-length:", b"transfer-encoding:")
    return [line for line in lines if not line.lower().startswith(hops)], body_of(request)


@pytest.mark.parametrize("name", REPLIES)
def test_the_client_gets_the_same_reply(door, name):
    script = Script()
    with RawServer(*REPLIES[name]) as server:
        direct = door.without_us(server.url)
        assert door.call(script, server.url) == direct
    head, kept = script.results
    assert decode(kept, head.headers) == (OK if name in ("gzip", "br", "zstd") else direct.body)


def test_a_reply_that_ends_by_closing_is_whole(door):
    script = Script()
    with RawServer(b"HTTP/1.0 200 OK\r\n\r\nall of it", HANG_UP) as server:
        assert door.call(script, server.url).body == b"all of it"
    assert script.endings == ["complete"]


def test_head_has_a_length_and_no_body(door):
    script = Script()
    with RawServer(b"HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\n") as server:
        direct = door.without_us(server.url, method="HEAD", body=None)
        assert door.call(script, server.url, method="HEAD", body=None) == direct
    assert len(script.endings) == 1


def test_a_stream_flows_as_it_arrives(door):
    first_seen = threading.Event()
    with RawServer(STREAM, chunk(b"one"), first_seen, chunk(b"two"), LAST_CHUNK) as server:
        got = door.call(Script(), server.url, on_chunk=lambda _: first_seen.set())
    assert got.body == b"onetwo"


def test_closing_early_ends_the_exchange_and_frees_the_connection(door):
    script = Script()
    with (
        RawServer(STREAM, chunk(b"one"), SILENCE) as server,
        door.opened(script, server.url) as call,
    ):
        call(on_chunk=lambda _: True)
        wait_until(lambda: script.endings and not server.open_connections)
    assert (script.endings, script.interruption.received) == (["closed"], b"one")


def test_a_handler_may_leave_a_call_alone(door):
    script = Script()
    script.open = lambda request: None
    with RawServer() as server:
        assert door.call(script, server.url, body=[b"a", b"b"]).body == b"real"
    assert [body_of(request) for request in server.requests] == [b"ab"]


@pytest.mark.parametrize("body", [b"x" * 300_000, [b"x" * 100_000] * 3], ids=["sized", "chunked"])
def test_an_oversized_body_passes_unread_and_is_reported(door, body, monkeypatch):
    monkeypatch.setattr(uploads, "MAX_BODY", 1000)
    script = Script()
    with RawServer() as server:
        assert door.call(script, server.url, body=body).body == b"real"
    assert body_of(server.requests[0]) == b"x" * 300_000
    assert [request.body for request in script.requests] == [b""]
    assert len(script.uncovered) == 1
