"""The door in urllib3, and so in requests and botocore.

It opens at each attempt, below `Retry`, which therefore sees injected statuses and drops.
"""

import http.client
from functools import partial
from typing import Any

from agentic_chaos.intercept.bugs import blaming_slips
from agentic_chaos.intercept.door import Door, Method, admit
from agentic_chaos.intercept.libraries import socket_reply
from agentic_chaos.intercept.libraries.socket_reply import SocketPort, blocks, socket_timeout
from agentic_chaos.intercept.uploads import Upload, report_uncovered, too_large
from agentic_chaos.protocols.http import Head, Headers, Request, header
from agentic_chaos.protocols.steps import Cause, Handler

_SKIP_HEADER = "@@@SKIP_HEADER@@@"


def install(urllib3: Any, door: Door) -> None:
    def wrap(original: Method) -> Method:
        def make_request(pool: Any, conn: Any, method: str, url: str, *args: Any, **kw: Any) -> Any:
            handler = door.handler
            if handler is None or args:  # urllib3 itself passes the rest by name
                return original(pool, conn, method, url, *args, **kw)
            port = _Urllib3Port(urllib3, pool, conn, partial(original, pool, conn), method, url, kw)
            with blaming_slips(handler):
                return port.call(handler)

        return make_request

    door.patch(urllib3.HTTPConnectionPool, "_make_request", wrap)


def inspect_body(body: Any, headers: Headers, block_size: int) -> tuple[bytes | None, Any]:
    """A request body's bytes (None if oversized), and what to send in its place."""
    if too_large(header(headers, "content-length")):
        return None, body
    if body is None or isinstance(body, str):
        return (body or "").encode(), body
    try:
        return body if isinstance(body, bytes) else bytes(memoryview(body)), body
    except TypeError:
        upload = Upload()
        return upload.take(blocks(body, block_size)), upload


def text_pairs(headers: Any) -> Headers:
    def text(value: Any) -> str:
        return value.decode("latin-1") if isinstance(value, bytes) else str(value)

    return [(text(name), text(value)) for name, value in (headers or {}).items()]


def wrap_reply(urllib3: Any, reply: http.client.HTTPResponse, **options: Any) -> Any:
    """What urllib3 makes of the reply that `http.client` has parsed."""
    return urllib3.HTTPResponse(
        body=reply,
        headers=reply.getheaders(),
        status=reply.status,
        version=reply.version,
        reason=reply.reason,
        original_response=reply,
        **options,
    )


class _Urllib3Port(SocketPort):
    def __init__(
        self,
        urllib3: Any,
        pool: Any,
        conn: Any,
        send: Method,
        method: str,
        target: str,
        options: dict[str, Any],
    ) -> None:
        self._urllib3 = urllib3
        self._pool = pool
        self._conn = conn
        self._send = send
        self._method = method
        self._target = target
        self._options = options
        self._is_version_1 = "preload_content" not in options  # it returns http.client's reply

    def call(self, handler: Handler) -> Any:
        options, url = self._options, self._url()
        if not isinstance(self._conn, http.client.HTTPConnection):
            report_uncovered(handler, f"a request over {type(self._conn).__name__}", url)
            return self._send(self._method, self._target, **options)
        headers = [p for p in text_pairs(options.get("headers")) if p[1] != _SKIP_HEADER]
        body, options["body"] = inspect_body(options.get("body"), headers, self._conn.blocksize)
        driver = admit(handler, self, self._method, url, headers, body)
        if driver is None:
            return self._send(self._method, self._target, **options)
        clock = self._pool._get_timeout(options.get("timeout", self._pool.timeout))
        clock.start_connect()
        self.timeout = socket_timeout(clock.read_timeout)
        try:
            reply = self.reply(driver, self._method)
        except TimeoutError as error:
            message = self.timeout_message or f"Read timed out. (read timeout={self.timeout})"
            timed_out = self._urllib3.exceptions.ReadTimeoutError
            raise timed_out(self._pool, self._target, message) from error
        return reply if self._is_version_1 else self._wrap(reply)

    def _url(self) -> str:
        pool = self._pool
        return socket_reply.url_of(pool.scheme, pool.host, pool.port, self._target)

    def _wrap(self, reply: http.client.HTTPResponse) -> Any:
        options = self._options
        shared = ("preload_content", "decode_content", "enforce_content_length", "retries")
        response = wrap_reply(
            self._urllib3,
            reply,
            request_method=self._method,
            request_url=self._target,
            **{name: options[name] for name in shared if name in options},
        )
        # Set afterwards, as urllib3 does: a preloaded reply would return the connection twice.
        response._connection, response._pool = options.get("response_conn"), self._pool
        response.version_string = "HTTP/1.1"
        response._sock_shutdown = getattr(self._conn.sock, "shutdown", None)
        return response

    async def send(self, request: Request | None) -> Head:
        method, target, options = self._method, self._target, dict(self._options)
        if request is not None:
            method, target = request.method, self.target_for(request, self._url(), target)
            headers = self._urllib3._collections.HTTPHeaderDict(request.headers)
            options.update(headers=headers, body=request.body or None)
            options["chunked"] = options.get("chunked") and "content-length" not in headers
        if self._is_version_1:
            return self.took(self._send(method, target, **options))
        options.update(preload_content=False, response_conn=None)
        self._wrapped = self._send(method, target, **options)  # it closes the reply if dropped
        return self.took(self._wrapped._original_response)

    def disconnect(self) -> None:
        self._conn.close()

    def timeout_error(self) -> Exception:
        self._conn._has_connected_to_proxy = True  # else urllib3 blames a configured proxy
        return super().timeout_error()

    def drop_error(self, mid_body: bool) -> Exception:
        self._conn._has_connected_to_proxy = True
        return super().drop_error(mid_body)

    def connect_error(self, reason: OSError) -> Exception:
        errors = self._urllib3.exceptions
        if isinstance(reason, ConnectionError) or self._is_version_1:
            message = f"Failed to establish a new connection: {reason}"
            error: Exception = errors.NewConnectionError(self._conn, message)
        else:
            error = errors.NameResolutionError(self._conn.host, self._conn, reason)
        return error

    def cause(self, error: Exception) -> Cause:
        errors = self._urllib3.exceptions
        unsent = errors.ConnectTimeoutError, errors.ProxyError, errors.SSLError
        if isinstance(error, unsent) or type(error).__name__ == "SSLCertVerificationError":
            return "unreachable"
        return "timeout" if isinstance(error, errors.ReadTimeoutError) else super().cause(error)
