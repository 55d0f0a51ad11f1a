"""One way to make a call through each door, and a handler that follows a script."""

import asyncio
import urllib.error
import urllib.request
from contextlib import contextmanager
from functools import cache, partial
from ssl import create_default_context
from typing import NamedTuple

import aiohttp
import httpx
import httpx2
import requests
import urllib3

from agentic_chaos.intercept.attaching import intercepting
from agentic_chaos.intercept.proxy import ProxyThread
from agentic_chaos.protocols.steps import Interrupted, Relay, Send


class Script:
    """Takes the same steps for each call. A step may be a function of the request."""

    def __init__(self, *steps):
        self.steps = steps or (Send(), Relay(keep=1 << 20))
        self.requests, self.results, self.endings = [], [], []
        self.bugs, self.uncovered = [], []
        self.report_bug, self.report_uncovered = self.bugs.append, self.uncovered.append

    def open(self, request):
        self.requests.append(request)
        return self._exchange(request)

    def _exchange(self, request):
        try:
            for step in self.steps:
                self.results.append((yield step(request) if callable(step) else step))
        except Interrupted as interruption:
            self.interruption = interruption
            self.endings.append(interruption.cause)
        else:
            self.endings.append("complete")


class Ask(NamedTuple):
    method: str = "POST"
    body: object = b"{}"
    """Bytes, None, or a list of chunks to send without a length."""
    headers: tuple = ()
    timeout: float = 20
    on_chunk: object = lambda chunk: None
    """Returns True to close the reply early."""


class Got(NamedTuple):
    status: int
    headers: list
    body: bytes


def _drain(chunks, ask):
    body = b""
    for chunk in chunks:
        body += chunk
        if ask.on_chunk(chunk):
            break
    return body


async def _adrain(chunks, ask):
    body = b""
    async for chunk in chunks:
        body += chunk
        if ask.on_chunk(chunk):
            break
    return body


def _content(ask):
    return iter(ask.body) if isinstance(ask.body, list) else ask.body


def _async_content(ask):
    async def chunks():
        for chunk in ask.body:
            yield chunk

    return chunks() if isinstance(ask.body, list) else ask.body


tls_context = cache(create_default_context)


def _httpx(library, url, ask, transport=None):
    options = {"content": _content(ask), "headers": dict(ask.headers), "timeout": ask.timeout}
    with (
        library.Client(verify=tls_context(), transport=transport, trust_env=False) as client,
        client.stream(ask.method, url, **options) as got,
    ):
        return Got(got.status_code, got.headers.raw, _drain(got.iter_bytes(), ask))


async def _async_httpx(library, url, ask):
    options = {"content": _async_content(ask), "headers": dict(ask.headers), "timeout": ask.timeout}
    async with (
        library.AsyncClient(verify=tls_context(), trust_env=False) as client,
        client.stream(ask.method, url, **options) as got,
    ):
        return Got(got.status_code, got.headers.raw, await _adrain(got.aiter_bytes(), ask))


def _custom_transport(url, ask):
    stock = httpx2.HTTPTransport(verify=tls_context())

    class Opaque(httpx2.BaseTransport):
        def handle_request(self, request):
            return stock.handle_request(request)

    with stock:
        return _httpx(httpx2, url, ask, Opaque())


def _requests(url, ask, adapter=None):
    options = {"data": _content(ask), "headers": dict(ask.headers), "timeout": ask.timeout}
    with requests.Session() as session:
        session.trust_env = False
        if adapter:
            session.mount("http://", adapter)
        with session.request(ask.method, url, stream=True, **options) as got:
            return Got(
                got.status_code, list(got.headers.items()), _drain(got.iter_content(None), ask)
            )


def _custom_adapter(url, ask):
    stock = requests.adapters.HTTPAdapter()

    class Opaque(requests.adapters.BaseAdapter):
        def send(self, request, **options):
            return stock.send(request, **options)

        def close(self):
            stock.close()

    return _requests(url, ask, Opaque())


def _urllib3(url, ask):
    options = {"body": _content(ask), "headers": dict(ask.headers), "timeout": ask.timeout}
    with (
        urllib3.PoolManager(retries=False) as pool,
        pool.request(ask.method, url, preload_content=False, **options) as got,
    ):
        return Got(
            got.status, list(got.headers.items()), _drain(got.stream(decode_content=True), ask)
        )


def _urllib(url, ask):
    request = urllib.request.Request(url, _content(ask), dict(ask.headers), method=ask.method)
    handlers = urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=tls_context())
    try:
        got = urllib.request.build_opener(*handlers).open(request, timeout=ask.timeout)
    except urllib.error.HTTPError as error:
        got = error
    with got:
        return Got(got.status, got.headers.items(), _drain(iter(got.read1, b""), ask))


async def _aiohttp(url, ask):
    timeout = aiohttp.ClientTimeout(sock_read=ask.timeout)
    options = {"data": _async_content(ask), "headers": dict(ask.headers), "timeout": timeout}
    async with (
        aiohttp.ClientSession() as session,
        session.request(ask.method, url, **options) as got,
    ):
        assert type(got) is aiohttp.ClientResponse
        return Got(got.status, list(got.raw_headers), await _adrain(got.content.iter_any(), ask))


CLIENTS = {
    "httpx": partial(_httpx, httpx),
    "httpx2": partial(_httpx, httpx2),
    "async httpx": lambda url, ask: asyncio.run(_async_httpx(httpx, url, ask)),
    "async httpx2": lambda url, ask: asyncio.run(_async_httpx(httpx2, url, ask)),
    "custom transport": _custom_transport,
    "requests": _requests,
    "custom adapter": _custom_adapter,
    "urllib3": _urllib3,
    "urllib": _urllib,
    "aiohttp": lambda url, ask: asyncio.run(_aiohttp(url, ask)),
    "proxy": partial(_httpx, httpx2),
}


@contextmanager
def proxied(handler, upstream, **options):
    with ProxyThread() as thread:
        yield thread.open(handler, upstream, **options).url


class Door(NamedTuple):
    name: str

    def without_us(self, base, path="/call", **ask):
        return CLIENTS[self.name](base + path, Ask(**ask))

    @contextmanager
    def opened(self, handler, base):
        """Gives `call(path, **ask)`."""
        way = proxied(handler, base) if self.name == "proxy" else intercepting(handler)
        with way as url:
            yield lambda path="/call", **ask: CLIENTS[self.name]((url or base) + path, Ask(**ask))

    def call(self, handler, base, path="/call", **ask):
        with self.opened(handler, base) as call:
            return call(path, **ask)


DOORS = [Door(name) for name in CLIENTS]
