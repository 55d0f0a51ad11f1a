"""One request's way through the proxy."""

from collections.abc import Callable
from string import punctuation
from urllib.parse import quote

from aiohttp import HttpVersion11, web

from agentic_chaos.intercept import uploads
from agentic_chaos.intercept.bugs import SLIPS
from agentic_chaos.intercept.door import is_upgrade
from agentic_chaos.intercept.driver import Driver, has_body, start
from agentic_chaos.intercept.framing import head_bytes, next_bytes, reason_for, text_headers
from agentic_chaos.intercept.port import Dropped, StreamReaderPort
from agentic_chaos.intercept.proxy.tunnel import tunnel
from agentic_chaos.intercept.proxy.upstream import Unreachable, Upstream
from agentic_chaos.protocols.http import Head, Headers, Request, Response, header, without_headers
from agentic_chaos.protocols.steps import Cause, Handler, Relay, Send

FailureReply = Callable[[Request, str], Response | None]
"""Words the reply to a request that could not be forwarded, given the reason. None hangs up."""

_HOP_BY_HOP = frozenset(
    {"connection", "keep-alive", "proxy-connection", "te", "transfer-encoding", "upgrade"}
)
_NOT_FOR_UPSTREAM = _HOP_BY_HOP | {"host", "expect", "proxy-authorization"}


class AlreadyWritten(web.StreamResponse):
    """Tells aiohttp that the reply is out. Its own responses would add headers."""

    def __init__(self, keep_alive: bool) -> None:
        self._keep_alive = keep_alive

    async def prepare(self, request: web.BaseRequest) -> None:
        pass

    async def write_eof(self, data: bytes = b"") -> None:
        pass


class Forwarding(StreamReaderPort):
    inside_client = False
    _upload: uploads.Upload | None = None
    _begun = False

    def __init__(self, incoming: web.BaseRequest, upstream: Upstream) -> None:
        self._incoming = incoming
        self._upstream = upstream
        self._keep_alive = incoming.keep_alive and incoming.version == HttpVersion11

    async def run(self, handler: Handler, failure: FailureReply) -> web.StreamResponse:
        incoming = self._incoming
        target = incoming.raw_path
        if not target.startswith("/"):
            target = incoming.rel_url.raw_path_qs  # of an absolute URL, only the path counts
        if not target.isascii():
            target = quote(target, safe=punctuation, errors="surrogateescape")
        if incoming.method == "CONNECT" or not target.startswith("/"):
            return web.Response(status=400, text="Use this proxy as a base URL.\n")
        headers = text_headers(incoming.raw_headers)
        url = self._upstream.url_for(target)
        forwarded = without_headers(headers, _NOT_FOR_UPSTREAM)
        self._request = Request(incoming.method, url, forwarded, b"")
        try:
            if incoming.method == "GET" and is_upgrade(headers):
                uploads.report_uncovered(handler, "a WebSocket", url)
                await self._upgrade()
            else:
                await self._deliver(await self._open(handler) or self._untouched(handler))
        except SLIPS:
            raise
        except Exception as error:
            if self._begun or isinstance(error, Dropped):
                self._keep_alive = False  # closing with the body unfinished is the drop
            elif reply := failure(self._request, self._explain(error)):
                await self._refuse(reply)
            else:
                self._keep_alive = False
        return AlreadyWritten(self._keep_alive)

    async def _open(self, handler: Handler) -> Driver | None:
        incoming = self._incoming
        content = incoming.content
        body: bytes | None
        if incoming.headers.get("Expect", "").lower() == "100-continue":
            await incoming.writer.write(b"HTTP/1.1 100 Continue\r\n\r\n")
        if content.is_eof() and content.total_bytes <= uploads.MAX_BODY:
            body = content.read_nowait()
        else:
            self._upload = uploads.Upload()
            body = await self._upload.atake(content.iter_any())
        if body is None:
            return uploads.start_unread(handler, self._request, self)
        self._upload = None
        self._request = Request(*self._request[:3], body)
        return start(handler, self._request, self)

    def _untouched(self, handler: Handler) -> Driver:
        return Driver(handler, (step for step in (Send(), Relay())), self._request, self, False)

    async def _upgrade(self) -> None:
        asked = [("Connection", "Upgrade"), ("Upgrade", self._incoming.headers["Upgrade"])]
        self._request = self._request._replace(headers=self._request.headers + asked)
        self._keep_alive = False
        real = await self._upstream.send("GET", self._request.url, self._request.headers, b"")
        try:
            if real.status == 101:
                self._begun = True
                line = f"HTTP/1.1 101 {real.reason}"
                await self._incoming.writer.write(head_bytes(line, real.headers))
                await tunnel(self._incoming.protocol, real.protocol)
            else:
                headers = without_headers(real.headers, _HOP_BY_HOP | {"content-length"})
                await self._refuse(Response(real.status, headers, await real.content.read()))
        finally:
            real.release()

    async def _deliver(self, driver: Driver) -> None:
        incoming = self._incoming
        status, headers = await driver.answer()
        try:
            headers = without_headers(headers, _HOP_BY_HOP)
            with_body = has_body(incoming.method, status)
            chunked = False
            if with_body and driver.whole is not None:
                headers.append(("Content-Length", str(len(driver.whole))))
            elif with_body and header(headers, "content-length") is None:
                chunked = incoming.version == HttpVersion11
                headers += [("Transfer-Encoding", "chunked")] * chunked
            reason = self.real.reason if driver.relaying else reason_for(status)
            data = self._head(status, reason, headers)
            arrived = self.real.content.is_eof() if driver.relaying else driver.whole is not None
            if with_body and arrived:  # one write for the usual small reply
                data += await next_bytes(driver, chunked)
            self._begun = True
            await incoming.writer.write(data)
            while not driver.done:
                await incoming.writer.write(await next_bytes(driver, chunked))
        except BaseException:
            await driver.close()
            raise

    async def _refuse(self, response: Response) -> None:
        status, headers, body = response
        headers = [*headers, ("Content-Length", str(len(body)))]
        head = self._head(status, reason_for(status), headers)
        transport = self._incoming.transport
        if transport is not None and not transport.is_closing():
            transport.write(head + body if has_body(self._incoming.method, status) else head)

    def _head(self, status: int, reason: str, headers: Headers) -> bytes:
        if 300 <= status < 400:  # a client that followed this as it stands would leave the proxy
            headers = [
                (k, (k.lower() == "location" and self._upstream.target_for(v)) or v)
                for k, v in headers
            ]
        if not self._keep_alive:
            headers = [*headers, ("Connection", "close")]
        return head_bytes(f"HTTP/1.1 {status} {reason}", headers)

    def _explain(self, error: Exception) -> str:
        if isinstance(error, RuntimeError):  # the breaker's abort, or our own bug
            return str(error)
        detail = error if isinstance(error, Unreachable) else type(error).__name__
        return f"The proxy got no reply from {self._upstream.origin} ({detail})."

    async def send(self, request: Request | None) -> Head:
        method, url, headers, body, *_ = request or self._request
        real = self.real = await self._upstream.send(method, url, headers, self._upload or body)
        return Head(real.status, real.headers)

    def connect_error(self, reason: OSError) -> Exception:
        return Unreachable(reason.strerror)

    def cause(self, error: Exception) -> Cause:
        return "unreachable" if isinstance(error, Unreachable) else "error"
