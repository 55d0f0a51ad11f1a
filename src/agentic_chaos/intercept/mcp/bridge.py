"""Stands between an MCP client and its stdio server, and puts each request to a handler.

A request becomes `POST stdio://NAME`. Notifications, the server's own requests and lines that are
not JSON pass untouched.
"""

import asyncio
from collections.abc import Callable

from agentic_chaos.intercept import driver
from agentic_chaos.intercept.mcp.upstream import Lines, Pipes, StdioServer, envelope, id_of
from agentic_chaos.intercept.port import Dropped, Port
from agentic_chaos.protocols import mcp
from agentic_chaos.protocols.http import Head, Request, Response
from agentic_chaos.protocols.json_data import Json, as_object
from agentic_chaos.protocols.steps import Cause, Handler

_HEADERS = (("content-type", "application/json"),)
# A server that starts late must still hear these, though their answers came from elsewhere.
_SETS_STATE = ("initialize", "logging/setLevel", "resources/subscribe", "resources/unsubscribe")
# Its answer comes only when the connection ends.
_ENDLESS = "subscriptions/listen"


class Bridge:
    """`output` gets the bytes for the client, and then b"" when the connection is over."""

    def __init__(
        self,
        name: str,
        handler: Callable[[], Handler | None],
        pipes: Pipes,
        output: Callable[[bytes], None],
    ) -> None:
        self.upstream = StdioServer(pipes, self._show, self._server_ended)
        self.connected = True
        self.dropped = False
        self.finished = asyncio.Event()
        """Set once the server's output has ended and every exchange is over."""
        self._url = f"stdio://{name}"
        self._handler = handler
        self._output = output
        self._lines = Lines()
        self._calls: dict[asyncio.Task[None], _StdioPort] = {}
        self._server_is_gone = False

    def feed(self, data: bytes, stack: tuple[str, ...] = ()) -> None:
        """Take the client's next bytes, or b"" when it has no more. `stack` has its lines."""
        # One turn of the loop for each, as for a call's task, keeps the lines in order.
        loop = asyncio.get_running_loop()
        for line in self._lines.feed(data) if self.connected else ():
            message = as_object(envelope(line))
            request_id = id_of(message)
            if request_id is None or message.get("method") in (None, _ENDLESS):
                loop.call_soon(self._pass, line, message)
            else:
                port = _StdioPort(self.upstream, line, request_id, stack)
                task = loop.create_task(self._call(port, message))
                self._calls[task] = port
                task.add_done_callback(self._forget)
        if not data:
            loop.call_soon(self._hang_up)

    def _pass(self, line: bytes, message: Json) -> None:
        self.upstream.tell(line)
        if message.get("method") == _ENDLESS:
            self.upstream.start()
        elif message.get("method") == "notifications/cancelled":
            for task, port in self._calls.items():
                if port.request_id == id_of(message.get("params"), "requestId"):
                    task.cancel()

    async def _call(self, port: "_StdioPort", message: Json) -> None:
        try:
            await self._exchange(port, message)
        except Dropped:
            if not port.disconnected:
                self._drop()
        except ConnectionError:
            pass  # The server has gone, and the client is about to see that.
        except Exception as error:  # Such as the breaker's abort, which has no caller to reach.
            self._show(mcp.error(message, message=str(error)).body + b"\n")

    async def _exchange(self, port: "_StdioPort", message: Json) -> None:
        handler = self._handler()
        request = Request("POST", self._url, list(_HEADERS), port.line, port.stack, id(self))
        exchange = handler and driver.start(handler, request, port)
        head = await (exchange.answer() if exchange else port.send(None))
        if not port.sent and message["method"] in _SETS_STATE:
            self.upstream.catch_up(port.line, port.request_id)
        while body := await (exchange or port).read():
            self._show(body if body == port.answer else _as_line(Response(*head, body), message))

    def _show(self, data: bytes) -> None:
        if self.connected:
            self._output(data)

    def _drop(self) -> None:
        self.dropped = True
        self._disconnect()
        self._hang_up()

    def _disconnect(self) -> None:
        self._show(b"")
        self.connected = False

    def _hang_up(self) -> None:
        self._end_waits()
        self.upstream.hang_up()

    def _server_ended(self) -> None:
        self._server_is_gone = True
        self._end_waits()
        self._finish_if_idle()

    def _end_waits(self) -> None:
        for port in self._calls.values():
            port.disconnected = True
            port.wake()

    def _forget(self, task: "asyncio.Task[None]") -> None:
        del self._calls[task]
        self._finish_if_idle()

    def _finish_if_idle(self) -> None:
        if self._server_is_gone and not self._calls:
            self._disconnect()
            self.finished.set()


class _StdioPort(Port):
    inside_client = False
    sent = False
    disconnected = False
    """One end has left, so there is no point in an injected wait."""

    def __init__(
        self, upstream: StdioServer, line: bytes, request_id: mcp.RequestId, stack: tuple[str, ...]
    ) -> None:
        self.line = line
        self.stack = stack
        self.request_id = request_id
        self.answer: bytes | None = None
        self._upstream = upstream
        self._unread = b""

    async def send(self, request: Request | None) -> Head:
        self.sent = True
        line = self.line if request is None else _one_line(request.body)
        self.answer = self._unread = await self._upstream.ask(line, self.request_id)
        return Head(200, list(_HEADERS))

    async def read(self) -> bytes:
        data, self._unread = self._unread, b""
        return data

    async def sleep(self, seconds: float) -> None:
        if self.disconnected:
            raise Dropped
        await super().sleep(seconds)

    def cause(self, error: Exception) -> Cause:
        if self._upstream.failure:
            return "unreachable"
        return "closed" if isinstance(error, Dropped) else "error"


def _as_line(reply: Response, request: Json) -> bytes:
    """A pipe has no statuses, so one that says "error" becomes a JSON-RPC error."""
    if reply.status >= 400 and mcp.read_answer(reply) is None:
        reply = mcp.error(request, message=reply.body.decode(errors="replace"))
    return _one_line(mcp.readdress(reply, request["id"]).body)


def _one_line(body: bytes) -> bytes:
    return b" ".join(body.splitlines()) + b"\n"
