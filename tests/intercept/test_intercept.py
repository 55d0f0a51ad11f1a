"""Attaching and detaching."""

import gc
import http.client
import subprocess
import sys
import textwrap
import threading
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import aiohttp
import httpx
import httpx2
import pytest
import requests
import urllib3

from agentic_chaos.intercept.attaching import attach, intercepting
from agentic_chaos.protocols.http import Response
from agentic_chaos.protocols.steps import Respond
from agentic_chaos.support.errors import UsageError
from tests.support.doors import Script, tls_context
from tests.support.raw_server import LAST_CHUNK, STREAM, RawServer, chunk


def saying(word):
    return Script(Respond(Response(200, [], word.encode())))


def test_everything_is_left_as_it_was_found():
    classes = [aiohttp.ClientSession, requests.Session, urllib3.HTTPConnectionPool]
    classes.append(http.client.HTTPConnection)
    for library in httpx, httpx2:
        classes += [library.Client, library.AsyncClient]
        classes += [library.HTTPTransport, library.AsyncHTTPTransport]

    def state():
        return [*(dict(vars(owner)) for owner in classes), list(sys.meta_path), list(gc.callbacks)]

    before = state()
    with intercepting(Script()):
        assert all(now != then for now, then in zip(state(), before[: len(classes)], strict=False))
    assert state() == before


def test_the_newest_handler_wins_whatever_order_they_leave_in():
    with RawServer() as server, requests.Session() as session:
        detach = [attach(saying(word)) for word in "abc"]
        heard = [session.get(server.url).text]
        for index in (1, 2, 2, 0):
            detach[index]()
            heard.append(session.get(server.url).text)
    assert heard == ["c", "c", "a", "a", "real"]


def test_only_the_libraries_named_are_intercepted():
    with RawServer() as server, intercepting(saying("ours"), ["requests"]):
        assert requests.get(server.url).text == "ours"
        assert urllib.request.urlopen(server.url).read() == b"real"
    with pytest.raises(UsageError, match="Did you mean 'httpx'"):
        attach(Script(), ["htpx"])


def test_every_threads_calls_count_once():
    script = Script()
    with (
        RawServer() as server,
        httpx.Client(verify=tls_context()) as client,
        intercepting(script),
        ThreadPoolExecutor(16) as pool,
    ):
        texts = list(pool.map(lambda n: client.get(f"{server.url}/{n}").text, range(100)))
    assert texts == ["real"] * 100 and script.endings == ["complete"] * 100
    assert len({request.url for request in script.requests}) == len(server.requests) == 100


def test_a_stream_that_outlives_its_handler_stays_out_of_the_next():
    first, second, go_on = Script(), Script(), threading.Event()
    with RawServer(STREAM, go_on, chunk(b"late"), LAST_CHUNK) as server:
        with intercepting(first):
            response = requests.get(server.url, stream=True)
        with intercepting(second):
            go_on.set()
            assert response.text == "late"
    assert (first.endings, second.requests) == (["complete"], [])


PRELUDE = """
import sys
from agentic_chaos.protocols.steps import Relay, Send
from agentic_chaos.intercept.attaching import attach

class Counting:
    calls = 0
    report_bug = report_uncovered = print
    def open(self, request):
        self.calls += 1
        return (step for step in (Send(), Relay()))

handler = Counting()
attach(handler)
assert not {"httpx", "httpx2", "requests", "aiohttp", "http.client", "asyncio"} & {*sys.modules}
"""


@pytest.mark.parametrize(
    "program",
    [
        "import httpx; httpx.get(sys.argv[1])",
        "import httpx2; httpx2.alias_httpx(); import httpx; httpx.get(sys.argv[1])",
        "from requests import get; get(sys.argv[1])",
        "from urllib.request import urlopen; urlopen(sys.argv[1])",
        """
        import importlib.util, importlib.resources, asyncio
        importlib.util.find_spec("aiohttp")
        import aiohttp
        assert importlib.resources.files("aiohttp").joinpath("py.typed").is_file()
        async def main():
            async with aiohttp.request("GET", sys.argv[1]): pass
        asyncio.run(main())
        """,
    ],
    ids=["httpx", "alias", "requests", "urllib", "aiohttp"],
)
def test_a_library_is_patched_when_the_agent_imports_it(program):
    source = f"{PRELUDE}\n{textwrap.dedent(program)}\nprint(handler.calls)"
    with RawServer() as server:
        done = subprocess.run(
            [sys.executable, "-c", source, server.url], capture_output=True, text=True
        )
    assert (done.stdout, done.stderr, len(server.requests)) == ("1\n", "", 1)
