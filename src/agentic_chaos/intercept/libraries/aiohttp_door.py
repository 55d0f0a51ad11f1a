"""The door in aiohttp's client: the innermost middleware, so it sees each attempt and redirect."""

import asyncio
from typing import Any

import aiohttp
from multidict import CIMultiDict
from yarl import URL

from agentic_chaos.intercept.bugs import blame, blaming_slips
from agentic_chaos.intercept.door import Door, Method, admit
from agentic_chaos.intercept.driver import Driver
from agentic_chaos.intercept.framing import text_headers
from agentic_chaos.intercept.libraries.aiohttp_response import response_for
from agentic_chaos.intercept.port import StreamReaderPort
from agentic_chaos.intercept.uploads import too_large
from agentic_chaos.protocols.encoding import Decoder
from agentic_chaos.protocols.http import Head, Headers, Request, header, unframed
from agentic_chaos.protocols.steps import Cause, Handler

_DECODED = ("gzip", "deflate", "br") + ("zstd",) * hasattr(aiohttp.compression_utils, "HAS_ZSTD")


def install(_: Any, door: Door) -> None:
    def wrap(original: Method) -> Method:
        async def request(session: Any, *args: Any, **options: Any) -> Any:
            handler = door.handler
            if handler is not None and not hasattr(session, "_middlewares"):
                handler.report_uncovered(f"aiohttp {aiohttp.__version__}: 3.12 or later is needed")
            elif handler is not None:
                given = options.get("middlewares")
                theirs = (session._middlewares if given is None else given) or ()
                options["middlewares"] = (*theirs, _Middleware(handler, session, options))
            return await original(session, *args, **options)

        return request

    door.patch(aiohttp.ClientSession, "_request", wrap)


class _Middleware:
    """The middleware for one `session.request`, which holds what its attempts share."""

    def __init__(self, handler: Handler, session: Any, options: dict[str, Any]) -> None:
        self._handler = handler
        self.loop = asyncio.get_running_loop()
        timeout = options.get("timeout", session.timeout)
        if timeout is aiohttp.helpers.sentinel:
            timeout = session.timeout
        if not isinstance(timeout, aiohttp.ClientTimeout):
            timeout = aiohttp.ClientTimeout(total=timeout)
        self.sock_read: float | None = timeout.sock_read or None
        total = timeout.total or 0
        self.deadline = self.loop.time() + total if total > 0 else None
        decompress = options.get("auto_decompress")
        self.decompress: bool = session.auto_decompress if decompress is None else decompress
        self._buffer: int = options.get("read_bufsize") or session._read_bufsize

    async def __call__(self, request: Any, send: Method) -> Any:
        with blaming_slips(self._handler):
            return await self._attempt(request, send)

    async def _attempt(self, request: Any, send: Method) -> Any:
        headers = list(request.headers.items())
        if request.compress:  # it is compressed later, as it is written
            headers = unframed(headers)
        body = request.body
        if not isinstance(body, bytes):
            body = None if too_large(body.size) else await body.as_bytes()
        port = _AiohttpPort(self, request, send)
        driver = admit(self._handler, port, request.method, str(request.url), headers, body)
        if driver is None:
            return await send(request)
        head = await driver.answer()
        try:
            decode = self.decompress and not driver.relaying and _is_compressed(head.headers)
            decoder = Decoder(head.headers) if decode else None
            response = await response_for(request, driver, head, port.real, decoder, self._buffer)
        except Exception as error:
            await driver.close()
            raise blame(self._handler, error)  # noqa: B904
        while not response.content.is_eof() and (driver.done or port.has_arrived(driver)):
            await response.content.pull()
        return response


class _AiohttpPort(StreamReaderPort):
    survives_cancellation = True
    _total_is_nearer = False

    def __init__(self, middleware: _Middleware, request: Any, send: Method) -> None:
        self._middleware = middleware
        self._request = request
        self._send = send
        self.timeout = middleware.sock_read

    async def send(self, request: Request | None) -> Head:
        outgoing = self._request
        if request is not None:
            outgoing.method, outgoing.url = request.method, URL(request.url, encoded=True)
            outgoing.headers = CIMultiDict(request.headers)
            outgoing.headers.popall("transfer-encoding", None)
            outgoing.chunked = outgoing.compress = None
            if request.body or outgoing.body:
                await outgoing.update_body(request.body)
        real = self.real = await self._send(outgoing)
        headers = text_headers(real.raw_headers)
        decoded = self._middleware.decompress and _is_compressed(headers)
        return Head(real.status, unframed(headers) if decoded else headers)

    def has_arrived(self, driver: Driver) -> bool:
        return self.real.content.is_eof() if driver.relaying else driver.whole is not None

    async def sleep(self, seconds: float) -> None:
        with self._request._timer:  # turns the total timeout's cancellation into its error
            await super().sleep(seconds)

    def patience(self, silence: float) -> float | None:
        for_read = super().patience(silence)
        if self._middleware.deadline is None:
            return for_read
        in_total = self._middleware.deadline - self._middleware.loop.time()
        self._total_is_nearer = for_read is None or in_total < for_read
        return in_total if self._total_is_nearer else for_read

    def timeout_error(self) -> Exception:
        if self.timeout_message:
            return asyncio.TimeoutError(self.timeout_message)
        if self._total_is_nearer:
            return asyncio.TimeoutError()
        return aiohttp.SocketTimeoutError("Timeout on reading data from socket")

    def drop_error(self, mid_body: bool) -> Exception:
        if mid_body:
            return aiohttp.ClientPayloadError("Response payload is not completed")
        return aiohttp.ServerDisconnectedError()

    def connect_error(self, reason: OSError) -> Exception:
        refused = isinstance(reason, ConnectionError)
        kind = aiohttp.ClientConnectorError if refused else aiohttp.ClientConnectorDNSError
        return kind(self._request.connection_key, reason)

    def cause(self, error: Exception) -> Cause:
        if isinstance(error, aiohttp.ClientConnectorError | aiohttp.ConnectionTimeoutError):
            return "unreachable"
        return "timeout" if isinstance(error, asyncio.TimeoutError) else "error"


def _is_compressed(headers: Headers) -> bool:
    return (header(headers, "content-encoding") or "").lower() in _DECODED
