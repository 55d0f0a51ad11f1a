"""The door in `http.client`, and so in `urllib.request`.

A request's bytes are held back until it is complete. The exchange then runs up to its answer,
which `getresponse` collects. So a request is sent even if nobody asks for its reply.
"""

import sys
import weakref
from collections.abc import Iterable
from contextlib import suppress
from http.client import HTTPResponse
from typing import Any

from agentic_chaos.intercept.bugs import SLIPS, blaming_slips
from agentic_chaos.intercept.door import Door, Method, admit
from agentic_chaos.intercept.framing import head_bytes
from agentic_chaos.intercept.libraries import socket_reply
from agentic_chaos.intercept.libraries.held_request import HeldRequest
from agentic_chaos.intercept.libraries.socket_reply import SocketPort, blocks, socket_timeout
from agentic_chaos.protocols.http import Head, Request, with_body
from agentic_chaos.protocols.steps import Cause, Handler


def install(client: Any, door: Door) -> None:
    def wrap(original: Method) -> Method:
        def putrequest(conn: Any, *args: Any, **options: Any) -> None:
            original(conn, *args, **options)
            handler = door.handler
            if handler is not None and not _belongs_to_urllib3(conn):
                _HttpClientPort(conn, handler).hold()

        return putrequest

    door.patch(client.HTTPConnection, "putrequest", wrap)


def _belongs_to_urllib3(conn: object) -> bool:
    return isinstance(conn, getattr(sys.modules.get("urllib3.connection"), "HTTPConnection", ()))


class _HttpClientPort(SocketPort):
    """Stands in for some of one connection's methods, for one request."""

    _held: HeldRequest | None = None
    _outcome: HTTPResponse | Exception | None = None
    _failed_to_send: Cause | None = None
    _socket: Any = None

    def __init__(self, conn: Any, handler: Handler) -> None:
        self._conn = conn
        self._handler = handler

    def hold(self) -> None:
        vars(self._conn).update(send=self._collect, getresponse=self._hand_over, close=self._close)

    def _let_go(self) -> None:
        for name in ("send", "getresponse", "close"):
            vars(self._conn).pop(name, None)

    def _collect(self, data: Any) -> None:
        for block in [data] if _is_buffer(data) else blocks(data):
            if self._held is None:
                self._held = HeldRequest(block)  # endheaders writes the head in one piece
            else:
                self._held.feed(block)
        if self._held is not None and self._held.complete:
            with blaming_slips(self._handler):
                self._run(self._held)

    def _run(self, held: HeldRequest) -> None:
        conn = self._conn
        self._let_go()
        self.timeout = conn.sock.gettimeout() if conn.sock else socket_timeout(conn.timeout)
        scheme = "https" if conn.default_port == 443 else "http"
        host, port = (conn._tunnel_host or conn.host), (conn._tunnel_port or conn.port)
        self._url = socket_reply.url_of(scheme, host, port, held.target)
        driver = admit(self._handler, self, held.method, self._url, held.headers, held.body)
        if driver is None:
            self._write(None)
            return
        try:
            self._outcome = self.reply(driver, held.method)
        except Exception as error:
            if self._failed_to_send or isinstance(error, SLIPS):
                raise  # urllib wraps what fails here in URLError, but not what fails later
            self._outcome = error
        vars(conn).update(getresponse=self._hand_over, close=self._close)

    def _hand_over(self) -> Any:
        conn = self._conn
        if self._outcome is None and self._held is not None:
            self._run(self._held)  # shorter than it said that it would be
        self._let_go()
        outcome, self._outcome = self._outcome, None
        if outcome is None:
            return conn.getresponse()
        if isinstance(outcome, Exception):
            conn.close()
            raise outcome
        self._conn = weakref.proxy(conn)  # it holds the reply, which must be free to be dropped
        conn.response_class = lambda *_, **__: outcome
        try:
            return conn.getresponse()  # which updates the connection's state
        finally:
            del conn.response_class

    def _close(self) -> None:
        self._let_go()
        outcome, self._outcome = self._outcome, None
        if isinstance(outcome, HTTPResponse):
            outcome.close()
        self._conn.close()

    def _write(self, request: Request | None) -> None:
        assert self._held is not None
        held = self._held
        held.raw.seek(0)
        parts: Iterable[bytes] = blocks(held.raw)
        if request is not None:
            if request.body or held.body:
                request = with_body(request, request.body)
            line = f"{request.method} {self.target_for(request, self._url, held.target)} HTTP/1.1"
            parts = [head_bytes(line, request.headers), request.body]
        for part in parts:
            self._conn.send(part)

    async def send(self, request: Request | None) -> Head:
        assert self._held is not None
        conn = self._conn
        try:
            self._write(request)
        except Exception:
            connected = conn.sock is not None and conn.sock.fileno() >= 0
            self._failed_to_send = "error" if connected else "unreachable"
            raise
        self._socket = conn.sock
        real = conn.response_class(conn.sock, method=self._held.method)
        try:
            real.begin()
        except BaseException:
            real.close()
            raise
        return self.took(real)

    def disconnect(self) -> None:
        with suppress(ReferenceError):
            if self._conn.sock is self._socket:
                self._conn.sock = None
        self._socket.close()

    def connect_error(self, reason: OSError) -> Exception:
        self._failed_to_send = "unreachable"
        return reason

    def cause(self, error: Exception) -> Cause:
        return self._failed_to_send or super().cause(error)


def _is_buffer(data: Any) -> bool:
    try:
        memoryview(data)
    except TypeError:
        return False
    return True
