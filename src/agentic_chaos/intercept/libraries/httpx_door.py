"""The door in httpx and httpx2.

It opens in the stock transports, below any wrapper that retries. A client whose transport never
reaches a stock one gets the door in front of that transport instead, unless it leads to an app in
this process.
"""

from collections.abc import AsyncIterator, Iterator
from functools import cache, partial
from typing import Any

from agentic_chaos.intercept import in_process, orphans
from agentic_chaos.intercept.bugs import blame, blaming_slips
from agentic_chaos.intercept.door import Door, Method, admit, leads_to
from agentic_chaos.intercept.driver import Driver
from agentic_chaos.intercept.framing import raw_headers, reason_for, text_headers, with_framing
from agentic_chaos.intercept.port import BlockingPort, Port, run_blocking
from agentic_chaos.intercept.uploads import Upload, too_large
from agentic_chaos.protocols.http import Head, Request, unframed
from agentic_chaos.protocols.steps import Cause, Handler


def install(httpx: Any, door: Door) -> None:
    def probe() -> Any:
        return httpx.Request(in_process.PROBE.method, in_process.PROBE.url)

    async def probe_blocking(send: Method) -> None:
        send(probe())

    def front(transport: Any, request: Any) -> Any:
        if run_blocking(in_process.has_app(transport, "handle_request", probe_blocking)):
            return transport.handle_request(request)
        return handle(transport.handle_request, request)

    async def afront(transport: Any, request: Any) -> Any:
        if await in_process.has_app(transport, "handle_async_request", lambda send: send(probe())):
            return await transport.handle_async_request(request)
        return await ahandle(transport.handle_async_request, request)

    def handle(send: Method, request: Any) -> Any:
        handler = door.handler
        if handler is None:
            return send(request)
        with blaming_slips(handler):
            return run_blocking(_SyncPort(httpx, send, request).call(handler))

    async def ahandle(send: Method, request: Any) -> Any:
        handler = door.handler
        if handler is None:
            return await send(request)
        with blaming_slips(handler):
            return await _AsyncPort(httpx, send, request).call(handler)

    def in_sync(original: Method) -> Method:
        return lambda transport, request: handle(partial(original, transport), request)

    def in_async(original: Method) -> Method:
        async def handle_async_request(transport: Any, request: Any) -> Any:
            return await ahandle(partial(original, transport), request)

        return handle_async_request

    def cover(client: type, stock: type, method: str, wrap: Method, through: Method) -> None:
        patched = door.patch(stock, method, wrap)

        def choosing(original: Method) -> Method:
            def transport_for_url(self: Any, url: Any) -> Any:
                transport = original(self, url)
                if leads_to(transport, stock, method) and getattr(stock, method) is patched:
                    return transport
                return _Fronted(transport, method, through)

            return transport_for_url

        door.patch(client, "_transport_for_url", choosing)

    cover(httpx.Client, httpx.HTTPTransport, "handle_request", in_sync, front)
    cover(httpx.AsyncClient, httpx.AsyncHTTPTransport, "handle_async_request", in_async, afront)


class _Fronted:
    """A custom transport with the door in front of it."""

    def __init__(self, transport: Any, method: str, through: Method) -> None:
        self._transport = transport
        setattr(self, method, partial(through, transport))

    def __getattr__(self, name: str) -> Any:
        return getattr(self._transport, name)


class _HttpxPort(Port):
    _real: Any = None
    _stream: Any = None
    _chunks: Any = None

    def __init__(self, httpx: Any, send: Method, request: Any) -> None:
        self._httpx = httpx
        self._send = send
        self._request = self._outgoing = request

    async def call(self, handler: Handler) -> Any:
        request = self._request
        body = getattr(request, "_content", None)
        if body is None and not too_large(request.headers.get("content-length")):
            upload = _stream_class(self._httpx, Upload)()
            body = await self._read_ahead(upload)
            self._outgoing = self._build(request.method, request.url, request.headers, upload)
        headers = text_headers(request.headers.raw)
        driver = admit(handler, self, request.method, str(request.url), headers, body)
        if driver is None:
            return await self._transmit(self._outgoing)
        head = await driver.answer()
        real, self._real = self._real, None  # holding it would keep a dropped reply alive
        if not driver.relaying:
            return await self._invent(driver, head)
        if hasattr(real, "_content"):
            while await driver.read():
                pass
        else:
            real.stream = _stream_class(self._httpx, _Body)(driver)
        return real

    async def _invent(self, driver: Driver, head: Head) -> Any:
        try:
            status, headers = head.status, raw_headers(with_framing(head, driver.whole))
            stream = _stream_class(self._httpx, _Body)(driver)
            extra = {"http_version": b"HTTP/1.1", "reason_phrase": reason_for(status).encode()}
            return self._httpx.Response(status, headers=headers, stream=stream, extensions=extra)
        except Exception as error:
            await driver.close()
            raise blame(driver.handler, error)  # noqa: B904

    def _build(self, method: str, url: Any, headers: Any, stream: Any) -> Any:
        request = self._httpx.Request(method, url, headers=headers, stream=stream)
        request.extensions = self._request.extensions
        return request

    async def send(self, request: Request | None) -> Head:
        outgoing = self._outgoing
        if request is not None:
            headers, stream = raw_headers(request.headers), self._httpx.ByteStream(request.body)
            outgoing = self._build(request.method, request.url, headers, stream)
            outgoing.read()
        real = self._real = await self._transmit(outgoing)
        self._chunks = None
        if hasattr(real, "_content"):  # a custom transport has read and decoded it already
            self._stream = self._httpx.ByteStream(real.content)
            return Head(real.status_code, unframed(text_headers(real.headers.raw)))
        self._stream = real.stream
        return Head(real.status_code, text_headers(real.headers.raw))

    def patience(self, silence: float) -> float | None:
        # Read afresh each time: Anthropic's SDK lowers it once a stream has begun.
        self.timeout = self._request.extensions.get("timeout", {}).get("read")
        return super().patience(silence)

    def timeout_error(self) -> Exception:
        message = self.timeout_message or "timed out"
        error: Exception = self._httpx.ReadTimeout(message, request=self._request)
        return error

    def drop_error(self, mid_body: bool) -> Exception:
        message = (
            "peer closed connection without sending complete message body (incomplete chunked read)"
            if mid_body
            else "Server disconnected without sending a response."
        )
        error: Exception = self._httpx.RemoteProtocolError(message, request=self._request)
        return error

    def connect_error(self, reason: OSError) -> Exception:
        error: Exception = self._httpx.ConnectError(str(reason), request=self._request)
        error.__cause__ = reason
        return error

    def cause(self, error: Exception) -> Cause:
        httpx = self._httpx
        unsent = httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout, httpx.ProxyError
        if isinstance(error, (*unsent, httpx.UnsupportedProtocol)):
            return "unreachable"
        return "timeout" if isinstance(error, httpx.TimeoutException) else "error"

    async def _read_ahead(self, upload: Upload) -> bytes | None:
        raise NotImplementedError

    async def _transmit(self, request: Any) -> Any:
        raise NotImplementedError


class _SyncPort(_HttpxPort, BlockingPort):
    async def _read_ahead(self, upload: Upload) -> bytes | None:
        return upload.take(self._request.stream)

    async def _transmit(self, request: Any) -> Any:
        return self._send(request)

    async def read(self) -> bytes:
        if self._chunks is None:
            self._chunks = filter(None, self._stream)
        return bytes(next(self._chunks, b""))

    async def close(self) -> None:
        self._stream.close()


class _AsyncPort(_HttpxPort):
    async def _read_ahead(self, upload: Upload) -> bytes | None:
        return await upload.atake(self._request.stream)

    async def _transmit(self, request: Any) -> Any:
        return await self._send(request)

    async def read(self) -> bytes:
        if self._chunks is None:
            self._chunks = aiter(self._stream)
        async for chunk in self._chunks:
            if chunk:
                return bytes(chunk)
        return b""

    async def close(self) -> None:
        try:
            if hasattr(self._chunks, "aclose") and not getattr(self._chunks, "ag_running", False):
                await self._chunks.aclose()
        finally:
            await self._stream.aclose()


class _Body:
    def __init__(self, driver: Driver) -> None:
        self._driver = driver

    def __iter__(self) -> Iterator[bytes]:
        while chunk := run_blocking(self._driver.read()):
            yield chunk

    def close(self) -> None:
        if not self._driver.done:
            run_blocking(self._driver.close())

    def __aiter__(self) -> AsyncIterator[bytes]:
        return self

    async def __anext__(self) -> bytes:
        if chunk := await self._driver.read():
            return chunk
        raise StopAsyncIteration

    async def aclose(self) -> None:
        if not self._driver.done:
            await self._driver.close()

    def __del__(self) -> None:
        if not self._driver.done:
            orphans.end(self._driver)


@cache
def _stream_class(httpx: Any, behaviour: type) -> type:
    return type("ByteStream", (behaviour, httpx.SyncByteStream, httpx.AsyncByteStream), {})
