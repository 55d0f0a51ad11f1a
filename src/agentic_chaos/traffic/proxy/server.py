"""The proxy's listening side."""

import asyncio
import errno
import logging
import socket
from typing import Any

from aiohttp import web

from agentic_chaos.chaos.steps import Handler
from agentic_chaos.errors import UsageError
from agentic_chaos.traffic.bugs import blame
from agentic_chaos.traffic.proxy.forwarding import Failure, Forwarding, Written
from agentic_chaos.traffic.proxy.reply import MAX_HEADER
from agentic_chaos.traffic.proxy.upstream import Upstream
from agentic_chaos.wire.http import Request, Response

_BACKLOG = 4096

# aiohttp logs a traceback for each malformed request, which it also answers with a 400.
_LOG = logging.getLogger("agentic_chaos.proxy")
_LOG.addHandler(logging.NullHandler())


def bad_gateway(request: Request, reason: str) -> Response:
    """A 502 in the words of whichever provider the request was meant for."""
    from agentic_chaos.wire.classify import Classifier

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
        failure: Failure = bad_gateway,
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
        listener = _listen(*self._address)
        host, port = listener.getsockname()[:2]
        self.url = f"http://{f'[{host}]' if ':' in host else host}:{port}"
        self._connections = web.Server(
            self._serve,
            handler_cancellation=True,
            auto_decompress=False,
            access_log=None,
            logger=_LOG,
            max_line_size=MAX_HEADER,
            max_field_size=MAX_HEADER,
        )
        self._server = await asyncio.get_running_loop().create_server(
            self._connections, sock=listener, backlog=_BACKLOG
        )

    async def stop(self) -> None:
        """Close every connection. Each open exchange has ended by the time that this returns."""
        self._stopped = True
        self._server.close()
        for connection in self._connections.connections:
            if connection.transport is not None:
                connection.transport.abort()
        for task in self._busy:
            task.cancel()
        if self._busy:
            await asyncio.wait(self._busy)
        await self._upstream.close()

    async def _serve(self, incoming: web.BaseRequest) -> web.StreamResponse:
        if self._stopped:
            return Written(keep_alive=False)
        task = asyncio.current_task()
        self._busy.add(task)
        try:
            return await Forwarding(incoming, self._upstream).run(self._handler, self._failure)
        except Exception as error:
            blame(self._handler, error)
            return Written(keep_alive=False)
        finally:
            self._busy.discard(task)


def _listen(host: str, port: int) -> socket.socket:
    if not 0 <= port <= 65535:
        raise UsageError(f"Port {port} is not between 0 and 65535.")
    if not host.strip():  # which would mean every interface
        raise UsageError("The host to listen on is empty.")
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, backlog=_BACKLOG)
    except (OSError, TypeError, UnicodeError) as error:
        if getattr(error, "errno", None) == errno.EADDRINUSE:
            raise UsageError(f"Port {port} is in use. Choose another with --port.") from error
        raise UsageError(f"Cannot listen on {host}:{port}: {error}") from error
