"""The proxy's listening side."""

import asyncio
import logging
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


class Proxy:
    """Puts `handler` between any HTTP client and one upstream.

    `failure` words the reply when the upstream gives none. `silence_limit` is how many seconds
    the upstream may stay silent; by default that is left to the client's own timeout.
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
    ) -> None:
        self._handler = handler
        self._upstream = Upstream(upstream_url, silence_limit)
        self._address = host, port
        self._failure = failure
        self._busy: set[Any] = set()
        self._stopped = False

    async def start(self) -> None:
        """Raises UsageError if the address cannot be listened on."""
        listener = listen(*self._address)
        host, port = listener.getsockname()[:2]
        self.url = f"http://{f'[{host}]' if ':' in host else host}:{port}"
        self._connections = web.Server(
            self._serve,
            handler_cancellation=True,
            auto_decompress=False,
            read_bufsize=BUFFER,
            access_log=None,
            logger=_LOG,
            max_line_size=MAX_HEADER,
            max_field_size=MAX_HEADER,
        )
        self._server = await asyncio.get_running_loop().create_server(
            self._connections, sock=listener, backlog=BACKLOG
        )

    async def stop(self) -> None:
        """Close every connection. Each open exchange has ended by the time that this returns."""
        self._stopped = True
        self._server.close()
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
        await self._upstream.close()

    async def _serve(self, incoming: web.BaseRequest) -> web.StreamResponse:
        if self._stopped:
            return AlreadyWritten(keep_alive=False)
        task = asyncio.current_task()
        self._busy.add(task)
        try:
            return await Forwarding(incoming, self._upstream).run(self._handler, self._failure)
        except Exception as error:
            blame(self._handler, error)
            return AlreadyWritten(keep_alive=False)
        finally:
            self._busy.discard(task)
