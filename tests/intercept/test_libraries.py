"""What is particular to one HTTP library."""

import asyncio
import gc
import http.client
import io
import urllib.request

import aiohttp
import httpx
import httpx2
import pytest
import requests
import urllib3
from hypothesis import given, settings
from hypothesis import strategies as st

from agentic_chaos.intercept.attaching import intercepting
from agentic_chaos.intercept.bugs import OwnBug
from agentic_chaos.intercept.libraries.held_request import HeldRequest
from agentic_chaos.protocols.http import Head, Response
from agentic_chaos.protocols.steps import Begin, Drop, Emit, Relay, Respond, Send, Stall, Wait
from tests.support.doors import Script, tls_context
from tests.support.raw_server import (
    LAST_CHUNK,
    SILENCE,
    STREAM,
    RawServer,
    body_of,
    chunk,
    reply,
)

BEGIN = Begin(Head(200, []))
BUSY = Respond(Response(503, [], b"busy"))
COOKIE = Respond(Response(200, [("set-cookie", "a=1"), ("set-cookie", "b=2")], b"{}"))
both_httpx = pytest.mark.parametrize("library", [httpx, httpx2], ids=["httpx", "httpx2"])


class FirstCall(Script):
    """Takes its steps for the first call, and relays the rest."""

    def open(self, request):
        if self.requests:
            self.steps = (Send(), Relay())
        return super().open(request)


@both_httpx
def test_httpx_finishes_an_injected_reply_as_its_own(library, dead_url):
    with library.Client(verify=tls_context()) as client, intercepting(Script(COOKIE)):
        response = client.get(dead_url)
    assert dict(client.cookies) == {"a": "1", "b": "2"}
    assert (response.request.url, response.reason_phrase) == (dead_url, "OK")
    assert response.elapsed.total_seconds() > 0


@both_httpx
def test_a_mock_transport_is_intercepted(library):
    transport = library.MockTransport(
        lambda request: library.Response(200, content=request.content)
    )
    script = Script()
    with library.Client(transport=transport) as client, intercepting(script):
        assert client.post("http://in.memory/", content=iter([b"a", b"b"])).content == b"ab"
    assert (script.results[1], script.endings) == (b"ab", ["complete"])


def test_a_retrying_transport_sees_the_fault():
    class Retrying(httpx.BaseTransport):
        def __init__(self):
            self.wrapped = httpx.HTTPTransport(verify=tls_context())

        def handle_request(self, request):
            while (response := self.wrapped.handle_request(request)).status_code == 503:
                response.close()
            return response

    script = FirstCall(BUSY)
    with RawServer() as server, httpx.Client(transport=Retrying()) as client, intercepting(script):
        assert client.get(server.url).text == "real"
    assert len(script.requests) == 2


def test_httpx_over_aiohttp_counts_once():
    class OverAiohttp(httpx.AsyncBaseTransport):
        async def handle_async_request(self, request):
            async with aiohttp.request("POST", str(request.url), data=request.content) as got:
                return httpx.Response(got.status, content=await got.read())

    async def main(url):
        async with httpx.AsyncClient(transport=OverAiohttp()) as client:
            return (await client.post(url, json={})).text

    script = Script()
    with RawServer() as server, intercepting(script):
        assert asyncio.run(main(server.url)) == "real"
    assert script.endings == ["complete"]


def test_an_app_served_in_process_has_its_own_calls_seen():
    script = Script()
    with RawServer() as server, intercepting(script):
        app = httpx.MockTransport(lambda _: httpx.Response(200, text=requests.get(server.url).text))
        assert httpx.Client(transport=app).get("http://in.memory/ask").text == "real"
    assert [request.url for request in script.requests] == [
        "http://in.memory/ask",
        server.url + "/",
    ]


def test_the_httpx_timeout_is_read_again_for_each_wait(dead_url, waits):
    with (
        intercepting(Script(BEGIN, Stall())),
        httpx2.stream("GET", dead_url, timeout=600, verify=tls_context()) as response,
    ):
        response.request.extensions["timeout"]["read"] = 300
        with pytest.raises(httpx2.ReadTimeout):
            response.read()
    assert waits == [300]


@pytest.mark.parametrize("steps", [[Stall()], [BEGIN, Stall()]], ids=["head", "body"])
@pytest.mark.parametrize("library", ["httpx", "aiohttp"])
def test_an_injected_wait_can_be_cancelled(library, steps, dead_url):
    async def fetch():
        if library == "httpx":
            async with httpx.AsyncClient(verify=tls_context(), timeout=None) as client:
                await client.get(dead_url)
        else:
            async with aiohttp.request("GET", dead_url) as response:
                await response.read()

    async def main():
        task = asyncio.create_task(fetch())
        while not script.requests:
            await asyncio.sleep(0.001)
        task.cancel()
        await asyncio.wait([task])
        assert task.cancelled() and script.requests[0].lane == id(task)

    script = Script(*steps)
    with intercepting(script):
        asyncio.run(main())
    assert script.endings == ["closed"]


@pytest.mark.parametrize(
    "abandon",
    [
        lambda url: (c := httpx.Client(verify=tls_context())).send(
            c.build_request("GET", url), stream=True
        ),
        lambda url: requests.get(url, stream=True),
        urllib.request.urlopen,
    ],
    ids=["httpx", "requests", "urllib"],
)
def test_a_reply_that_is_dropped_unread_ends_its_exchange(abandon):
    script = Script()
    with RawServer(STREAM, SILENCE) as server, intercepting(script):
        abandon(server.url)
        gc.collect()
    assert script.endings == ["closed"]


@pytest.mark.parametrize("step", [BUSY, Drop(), Stall(0)], ids=["status", "drop", "timeout"])
def test_urllib3s_retry_sees_the_fault(step):
    retry = urllib3.Retry(total=2, status_forcelist=[503], allowed_methods=None)
    script = FirstCall(step)
    with RawServer() as server, requests.Session() as session, intercepting(script):
        session.mount("http://", requests.adapters.HTTPAdapter(max_retries=retry))
        assert session.post(server.url, data=io.BytesIO(b"file"), timeout=20).text == "real"
    assert [request.body for request in script.requests] == [b"file", b"file"]
    assert [body_of(request) for request in server.requests] == [b"file"]


def test_requests_keeps_injected_cookies(dead_url):
    with requests.Session() as session, intercepting(Script(COOKIE)):
        session.get(dead_url)
    assert dict(session.cookies) == {"a": "1", "b": "2"}


def test_an_adapter_subclass_that_answers_by_itself_is_intercepted():
    class Canned(requests.adapters.HTTPAdapter):
        def send(self, request, **options):
            response = requests.Response()
            response.status_code, response._content = 200, b"canned"
            return response

    with requests.Session() as session, intercepting(FirstCall(BUSY)):
        session.mount("http://", Canned())
        assert [session.get("http://in.memory/").text for _ in "12"] == ["busy", "canned"]


@pytest.mark.parametrize("parts", [[reply()], [STREAM, chunk(b"real"), LAST_CHUNK]])
def test_connections_are_still_reused(parts):
    script = FirstCall(BUSY)
    with RawServer(*parts) as server, intercepting(script):
        with urllib3.PoolManager(retries=False) as pool:
            got = [pool.request("GET", server.url).data for _ in "123"]
        connection = http.client.HTTPConnection("127.0.0.1", server.port)
        for _ in "12":
            connection.request("GET", "/")
            got.append(connection.getresponse().read())
        connection.close()
    assert (got, server.connections) == ([b"busy"] + [b"real"] * 4, 2)
    assert script.endings == ["complete"] * 5


def test_http_client_may_write_its_body_by_hand_and_never_ask_for_the_reply():
    script = Script()
    with RawServer() as server, intercepting(script):
        connection = http.client.HTTPConnection("127.0.0.1", server.port)
        connection.putrequest("PUT", "/thing")
        connection.putheader("Content-Length", "4")
        connection.endheaders()
        connection.send(b"ab")
        connection.send(io.BytesIO(b"cd"))
        connection.close()
    assert body_of(server.requests[0]) == script.requests[0].body == b"abcd"
    assert script.endings == ["closed"]


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.sampled_from([b"0", b"\r\n", b"0\r\n\r\n", b"x" * 20])), st.integers(1, 30))
def test_a_chunked_request_is_held_whole_however_it_is_written(chunks, size):
    held = HeldRequest(b"POST / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n")
    framed = b"".join(map(chunk, chunks)) + LAST_CHUNK
    for start in range(0, len(framed), size):
        assert not held.complete
        held.feed(framed[start : start + size])
    assert held.complete and held.body == b"".join(chunks)


def test_aiohttp_options_all_apply(dead_url):
    async def main():
        options = {"headers": {"x-default": "1"}, "raise_for_status": True}
        async with aiohttp.ClientSession(dead_url, **options) as session:
            await session.post("/pay", params={"n": 1}, json={"a": 1})

    script = Script(BUSY)
    with intercepting(script), pytest.raises(aiohttp.ClientResponseError, match="503"):
        asyncio.run(main())
    [request] = script.requests
    assert (request.url, request.body) == (dead_url + "/pay?n=1", b'{"a": 1}')
    assert ("x-default", "1") in request.headers


def test_an_aiohttp_form_survives_inspection():
    async def main(url):
        form = aiohttp.MultipartWriter("form-data", boundary="b")
        form.append(io.BytesIO(b"\xff\x00\xc7"))
        async with aiohttp.request("POST", url, data=form) as response:
            await response.read()

    script = Script()
    with RawServer() as server:
        asyncio.run(main(server.url))
        with intercepting(script):
            asyncio.run(main(server.url))
    assert server.requests[0] == server.requests[1]
    assert script.requests[0].body == body_of(server.requests[0])


@pytest.mark.parametrize("steps", [[Stall()], [BEGIN, Wait(0.05), Emit(b"a"), Wait(60)], []])
def test_aiohttps_total_timeout_holds(steps):
    async def main(url):
        async with aiohttp.request("GET", url, timeout=aiohttp.ClientTimeout(0.2)) as response:
            await response.read()

    script = Script(*steps)
    with (
        RawServer(STREAM, SILENCE) as server,
        intercepting(script),
        pytest.raises(asyncio.TimeoutError),
    ):
        asyncio.run(main(server.url))
    assert script.endings == ["timeout"]


def test_aiohttp_reads_on_after_a_cancelled_read(dead_url):
    async def main():
        async with aiohttp.request("GET", dead_url) as response:
            with pytest.raises(asyncio.TimeoutError):
                await asyncio.wait_for(response.content.readany(), 0.001)
            return await response.read()

    with intercepting(Script(BEGIN, Wait(0.2), Emit(b"late"))):
        assert asyncio.run(main()) == b"late"


@pytest.mark.parametrize("library", ["httpx", "aiohttp"])
def test_a_watchdog_that_closes_the_reply_ends_an_injected_stall(library, dead_url):
    async def watched(read, close, error):
        reading = asyncio.create_task(read())
        await asyncio.sleep(0.01)
        await close()
        with pytest.raises(error):
            await asyncio.wait_for(reading, 20)

    async def main():
        if library == "httpx":
            client = httpx.AsyncClient(verify=tls_context(), timeout=None)
            async with client, client.stream("GET", dead_url) as response:
                await watched(response.aread, response.aclose, httpx.TransportError)
        else:
            async with aiohttp.request("GET", dead_url) as response:
                await watched(response.read, response.release, aiohttp.ClientError)

    script = Script(BEGIN, Stall())
    with intercepting(script):
        asyncio.run(main())
    assert script.endings == ["closed"]


def test_httpx_waits_under_trio(dead_url):
    async def main():
        async with httpx.AsyncClient(verify=tls_context()) as client:
            return (await client.get(dead_url)).text

    with intercepting(Script(Wait(0.001), BUSY)):
        assert pytest.importorskip("trio").run(main) == "busy"


def test_a_slip_in_a_door_is_ours_and_one_in_the_agents_transport_is_not(monkeypatch):
    script = Script()
    with (
        intercepting(script),
        httpx.Client(transport=httpx.MockTransport(lambda _: {}[0])) as client,
    ):
        with pytest.raises(KeyError):
            client.get("http://in.memory/")
        assert script.bugs == []
        monkeypatch.delattr(httpx, "Request")
        with pytest.raises(OwnBug):
            client.post("http://in.memory/", content=iter([b"a"]))
    assert len(script.bugs) == 1
