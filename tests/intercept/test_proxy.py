"""What is particular to the proxy. What it shares with other doors is tested along with them."""

import asyncio
import json
import socket
import ssl
import threading
from contextlib import contextmanager

import aiohttp
import pytest
import requests
import trustme
from aiohttp import web
from aiohttp.test_utils import TestServer

from agentic_chaos.intercept.attaching import intercepting
from agentic_chaos.intercept.proxy import Proxy, ProxyThread
from agentic_chaos.protocols.http import Response
from agentic_chaos.protocols.steps import Stall
from agentic_chaos.support.errors import UsageError
from tests.support.doors import Script, proxied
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

GET = b"GET / HTTP/1.1\r\nHost: x\r\n\r\n"


@contextmanager
def connected(url, data):
    with socket.create_connection(("127.0.0.1", int(url.rpartition(":")[2])), 20) as sock:
        sock.sendall(data)
        yield sock


def talk(url, head):
    with connected(url, f"{head}\r\nConnection: close\r\n\r\n".encode()) as sock:
        return sock.makefile("rb").read()


def test_the_upstreams_path_query_and_login_apply():
    script = Script()
    with RawServer() as server:
        upstream = server.url.replace("//", "//me:p%40ss@") + "/api/?v=1"
        with proxied(script, upstream) as url:
            requests.get(url + "/v1/chat/completions?a=b")
    assert server.requests[0].startswith(b"GET /api/v1/chat/completions?a=b&v=1 ")
    assert b"Authorization: Basic bWU6cEBzcw==" in server.requests[0]
    assert script.requests[0].url == server.url + "/api/v1/chat/completions?a=b&v=1"


def test_nothing_is_added_and_no_cookie_is_remembered():
    answer = reply(b"hi", "Set-Cookie: a=1")
    with (
        RawServer(answer) as server,
        proxied(Script(), server.url) as url,
        connected(url, GET + GET) as sock,
    ):
        assert sock.makefile("rb").read(2 * len(answer)) == answer * 2
    assert server.requests == [b"GET / HTTP/1.1\r\nHost: 127.0.0.1:%d\r\n\r\n" % server.port] * 2
    assert server.connections == 1


@pytest.mark.parametrize(
    "head",
    [
        "GET http://{other}/x HTTP/1.1\r\nHost: {other}",
        "GET /x HTTP/1.1\r\nHost: {other}",
        "GET //{other}/x HTTP/1.1\r\nHost: a",
        "GET /../..//{other}/x HTTP/1.1\r\nHost: a",
        "GET /\\{other}/x HTTP/1.1\r\nHost: a",
        "GET @{other}/x HTTP/1.1\r\nHost: a",
        "CONNECT {other} HTTP/1.1\r\nHost: {other}",
        "GET /x HTTP/1.1\r\nHost: a\r\nUpgrade: websocket",
    ],
)
def test_a_request_cannot_reach_another_host(head):
    script = Script()
    with (
        RawServer() as other,
        RawServer(reply(b"", f"Location: {other.url}/x", status="307 Go")) as server,
        proxied(script, server.url) as url,
    ):
        answer = talk(url, head.format(other=f"127.0.0.1:{other.port}"))
    assert (other.connections, script.bugs) == (0, [])
    assert answer.split()[1] == (b"307" if server.requests else b"400")


@pytest.mark.parametrize("location", ["{upstream}/api/next?a=1", "/api/next?a=1"])
def test_a_redirect_within_the_upstream_stays_on_the_proxy(location):
    with RawServer() as server, proxied(Script(), server.url + "/api") as url:
        server.parts = [
            reply(b"", "Location: " + location.format(upstream=server.url), status="307 Go")
        ]
        assert requests.post(url, allow_redirects=False).headers["location"] == "/next?a=1"


@pytest.mark.parametrize(
    ("path", "field", "value"),
    [
        ("/v1/chat/completions", "type", "server_error"),
        ("/v1/models/m:generateContent", "code", 502),
    ],
)
def test_a_dead_upstream_gives_the_providers_502(dead_url, path, field, value):
    script = Script()
    with proxied(script, dead_url) as url:
        response = requests.post(url + path + "?key=SECRET", json={"messages": []})
    assert (response.status_code, response.json()["error"][field]) == (502, value)
    assert dead_url in response.text and "SECRET" not in response.text
    assert script.endings == ["unreachable"]


def test_the_502_and_a_silence_limit_can_be_chosen():
    def failure(request, reason):
        return Response(502, [], json.dumps({"why": reason}).encode())

    with (
        RawServer(SILENCE) as server,
        proxied(Script(), server.url, failure=failure, silence_limit=0.05) as url,
    ):
        assert "Timeout" in requests.get(url).json()["why"]


@pytest.mark.parametrize("method", ["GET", "PUT", "DELETE", "POST"])
def test_a_request_is_never_sent_twice(method):
    with RawServer() as server, proxied(Script(), server.url) as url:
        requests.get(url)
        server.parts = [HANG_UP]
        assert requests.request(method, url).status_code == 502
    assert len(server.requests) == 2


@pytest.mark.parametrize("steps", [(), (Stall(),)], ids=["real", "injected"])
def test_a_client_that_leaves_a_silent_call_ends_it(steps):
    script = Script(*steps)
    with RawServer(SILENCE) as server, proxied(script, server.url) as url:
        with connected(url, GET):
            wait_until(lambda: script.requests if steps else server.requests)
        wait_until(lambda: script.endings == ["closed"] and not server.open_connections)


def test_closing_one_proxy_ends_its_exchanges_and_spares_the_others():
    stalled = Script(Stall())
    with RawServer() as server, ProxyThread() as thread:
        first, second = thread.open(stalled, server.url), thread.open(Script(), server.url)
        with connected(first.url, GET) as sock:
            wait_until(lambda: stalled.requests)
            first.close()
            assert (stalled.endings, sock.recv(1)) == (["closed"], b"")
        first.close()
        assert requests.get(second.url).text == "real"


def test_an_old_client_gets_no_chunks():
    with (
        RawServer(STREAM, chunk(b"one"), LAST_CHUNK) as server,
        proxied(Script(), server.url) as url,
    ):
        assert talk(url, "GET / HTTP/1.0").endswith(b"\r\n\r\none")


def test_a_client_that_expects_to_be_asked_for_its_body_is():
    head = b"POST / HTTP/1.1\r\nHost: x\r\nExpect: 100-continue\r\nContent-Length: 2\r\n\r\n"
    with RawServer() as server, proxied(Script(), server.url) as url, connected(url, head) as sock:
        assert sock.recv(100).startswith(b"HTTP/1.1 100")
        sock.sendall(b"hi")
        assert sock.recv(100).startswith(b"HTTP/1.1 200")
    assert body_of(server.requests[0]) == b"hi"


def test_the_proxys_own_requests_are_not_intercepted():
    inside = Script()
    with (
        RawServer() as server,
        intercepting(inside),
        proxied(Script(), server.url) as url,
    ):
        assert talk(url, "GET / HTTP/1.1\r\nHost: x").endswith(b"real")
    assert inside.requests == []


@pytest.mark.parametrize("way", ["proxy", "in process"])
def test_a_websocket_passes_and_is_reported(way):
    async def echo(request):
        socket = web.WebSocketResponse(max_msg_size=0)
        await socket.prepare(request)
        await socket.send_str("hello")
        async for message in socket:
            await socket.send_bytes(message.data)
        return socket

    async def chat(url):
        async with (
            aiohttp.ClientSession() as session,
            session.ws_connect(url, max_msg_size=0) as ws,
        ):
            assert await ws.receive_str() == "hello"
            for message in b"\xff", bytes(20_000_000), b"end":
                await ws.send_bytes(message)
                assert await ws.receive_bytes() == message

    async def main():
        app = web.Application()
        app.router.add_get("/v1/responses", echo)
        async with TestServer(app) as server:
            base = str(server.make_url(""))
            with proxied(script, base) if way == "proxy" else intercepting(script) as url:
                await asyncio.wait_for(chat((url or base) + "/v1/responses"), 30)

    script = Script()
    asyncio.run(main())
    assert (script.uncovered, script.requests) == (["a WebSocket to 127.0.0.1"], [])


def test_many_open_streams_lose_nothing():
    async def main(url):
        async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as session:
            responses = await asyncio.gather(*(session.get(url) for _ in range(100)))
            all_open.set()
            return await asyncio.gather(*(response.read() for response in responses))

    script, all_open, events = Script(), threading.Event(), [b"%d," % n for n in range(20)]
    with (
        RawServer(STREAM, all_open, *map(chunk, events), LAST_CHUNK) as server,
        proxied(script, server.url) as url,
    ):
        assert asyncio.run(main(url)) == [b"".join(events)] * 100
    assert script.endings == ["complete"] * 100


@pytest.mark.parametrize("variable", [None, "SSL_CERT_FILE", "REQUESTS_CA_BUNDLE"])
def test_upstream_tls_is_verified(variable, tmp_path, monkeypatch):
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    monkeypatch.delenv("SSL_CERT_FILE", raising=False)
    if variable:
        monkeypatch.setenv(variable, str(tmp_path / "ca.pem"))
    with RawServer(tls=context) as server, proxied(Script(), server.url) as url:
        text = requests.get(url).text
    assert text == "real" if variable else "certificate verify failed" in text


@pytest.mark.parametrize("no_proxy", ["", "127.0.0.1"])
def test_the_proxy_variables_apply(no_proxy, monkeypatch):
    with RawServer(reply(b"via")) as forwarder, RawServer() as server:
        monkeypatch.setenv("http_proxy", forwarder.url)
        monkeypatch.setenv("no_proxy", no_proxy)
        with proxied(Script(), server.url) as url:
            assert talk(url, "GET / HTTP/1.1\r\nHost: x").endswith(b"real" if no_proxy else b"via")


@pytest.mark.parametrize(
    "url",
    [
        "",
        "api.example",
        "ftp://a",
        "http://",
        "http://a:port",
        "http://a:99999",
        "http://[",
        "http://a b",
    ],
)
def test_a_bad_url_is_a_usage_error(url):
    with pytest.raises(UsageError, match="upstream URL"):
        Proxy(Script(), url)


def test_a_port_in_use_is_a_usage_error():
    with RawServer() as server, pytest.raises(UsageError, match=f"Port {server.port} is in use"):
        asyncio.run(Proxy(Script(), server.url, port=server.port).start())


def test_stopping_leaves_no_task_or_connection_behind():
    async def main(server):
        proxy = Proxy(Script(), server.url)
        await proxy.start()
        with connected(proxy.url, GET) as idle:
            await asyncio.to_thread(idle.recv, 100)
            await proxy.stop()
            assert asyncio.all_tasks() == {asyncio.current_task()}

    with RawServer() as server:
        asyncio.run(main(server))
        wait_until(lambda: not server.open_connections)


def test_a_connection_that_the_upstream_has_closed_is_not_used_again():
    with RawServer(reply(), HANG_UP) as server, proxied(Script(), server.url) as url:
        for _ in range(3):
            assert requests.post(url).text == "real"
            wait_until(lambda: not server.open_connections)
    assert server.connections == 3


def test_an_idle_connection_expires(monkeypatch):
    monkeypatch.setattr("agentic_chaos.intercept.proxy.reply._IDLE_SECONDS", 0)
    with RawServer() as server, proxied(Script(), server.url) as url:
        assert [requests.post(url).text for _ in range(2)] == ["real"] * 2
    assert server.connections == 2
