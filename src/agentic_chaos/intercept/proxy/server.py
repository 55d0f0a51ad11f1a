"""The proxy's listening side."""

import asyncio
import logging
import socket
from functools import cached_property
from typing import Any

from aiohttp import web

from agentic_chaos.intercept.bugs import blame
from agentic_chaos.intercept.proxy.forwarding import AlreadyWritten, FailureReply, Forwarding
from agentic_chaos.intercept.proxy.reply import BUFFER, MAX_HEADER
from agentic_chaos.intercept.proxy.upstream import Upstream
from agentic_chaos.protocols.http import Request, Response
from agentic_chaos.protocols.steps import Handler
from agentic_chaos.support.serving import BACKLOG, listen

# aiohttp logs a traceback for each malformed request, which it also answers with a 400.
_LOG = logging.getLogger("agentic_chaos.proxy")
_LOG.addHandler(logging.NullHandler())


def bad_gateway(request: Request, reason: str) -> Response:
    """A 502 in the words of whichever provider the request was meant for."""
    from agentic_chaos.protocols.classify import Classifier

    return Classifier().classify(request).error("bad_gateway", message=reason)


class Front:
    """Puts `handler` before HTTP clients. `failure` words the reply when an upstream gives none."""

    def __init__(self, handler: Handler, failure: FailureReply) -> None:
        self._handler = handler
        self._failure = failure
        self._upstreams: dict[str, Upstream] = {}
        self._busy: set[Any] = set()
        self._stopped = False

    def upstream_for(self, incoming: web.BaseRequest) -> Upstream:
        raise NotImplementedError

    async def accept(self, connection: socket.socket) -> None:
        await asyncio.get_running_loop().connect_accepted_socket(self._connections, connection)

    async def stop(self) -> None:
        """Close every connection. Each open exchange has ended by the time that this returns."""
        self._stopped = True
        tasks = set(self._busy)
        for connection in self._connections.connections:
            tasks.add(connection._task_handler)
            if connection.transport is not None:
                connection.transport.abort()
        tasks.discard(None)
        for task in tasks:
            task.cancel()
        if tasks:
            await asyncio.wait(tasks)
        for upstream in self._upstreams.values():
            await upstream.close()

    @cached_property
    def _connections(self) -> web.Server:
        return web.Server(
            self._serve,
            handler_cancellation=True,
            auto_decompress=False,
            read_bufsize=BUFFER,
            access_log=None,
            logger=_LOG,
            max_line_size=MAX_HEADER,
            max_field_size=MAX_HEADER,
        )

    async def _serve(self, incoming: web.BaseRequest) -> web.StreamResponse:
        if self._stopped:
            return AlreadyWritten(keep_alive=False)
        task = asyncio.current_task()
        self._busy.add(task)
        try:
            forwarding = Forwarding(incoming, self.upstream_for(incoming))
            return await forwarding.run(self._handler, self._failure)
        except Exception as error:
            blame(self._handler, error)
            return AlreadyWritten(keep_alive=False)
        finally:
            self._busy.discard(task)


class Proxy(Front):
    """Listens for the clients of one upstream.

    `silence_limit` is how many seconds the upstream may stay silent; by default that is left to
    the client's own timeout. A `listener` takes the place of `host` and `port`.
    """

    url: str

    def __init__(
        self,
        handler: Handler,
        upstream_url: str,
        host: str = "127.0.0.1",
        port: int = 0,
        *,
        failure: FailureReply = bad_gateway,
        silence_limit: float | None = None,
        listener: socket.socket | None = None,
    ) -> None:
        super().__init__(handler, failure)
        self._upstream = self._upstreams[upstream_url] = Upstream(upstream_url, silence_limit)
        self._address = host, port
        self._listener = listener

    def upstream_for(self, incoming: web.BaseRequest) -> Upstream:
        return self._upstream

    async def start(self) -> None:
        """Raises UsageError if the address cannot be listened on."""
        listener = self._listener or listen(*self._address)
        host, port = listener.getsockname()[:2]
        self.url = f"http://{f'[{host}]' if ':' in host else host}:{port}"
        self._server = await asyncio.get_running_loop().create_server(
            self._connections, sock=listener, backlog=BACKLOG
        )

    async def stop(self) -> None:
        self._server.close()
        await super().stop()
