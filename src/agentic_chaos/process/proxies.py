"""One run's private proxies.

A routed call from a hooked process meets two doors. The inner one handles it, as it knows the
caller and shares its clock, and flags the real request so that the proxy lets it through.
"""

import os
from collections.abc import Generator, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from agentic_chaos.process.cell import Cell
from agentic_chaos.process.relaying import Relaying, with_steps_changed
from agentic_chaos.process.routing import ProxiedVariable
from agentic_chaos.protocols.http import Request, header, with_header, without_headers
from agentic_chaos.protocols.steps import Exchange, Handler, Interrupted, Relay, Send, Step

if TYPE_CHECKING:
    from agentic_chaos.intercept.proxy import ProxyThread

_HANDLED = "x-agentic-chaos-handled"


class Proxies:
    def __init__(
        self, thread: "ProxyThread", routes: Sequence[ProxiedVariable], handler: Handler, cell: Cell
    ) -> None:
        self._flag = os.urandom(16).hex()
        outer = Relaying(handler, partial(self._open_outer, handler))
        origins = dict.fromkeys(route.origin for route in routes)
        self._handles = {
            origin: thread.open(outer, origin, listener=cell.listener()) for origin in origins
        }
        self.variables = {r.variable: r.through(self._handles[r.origin].url) for r in routes}
        self._origins = {urlsplit(proxy.url).netloc: real for real, proxy in self._handles.items()}

    def inside(self, handler: Handler) -> Handler:
        """The handler for the inner door."""
        return Relaying(handler, partial(self._open_inner, handler))

    def close(self) -> None:
        for handle in self._handles.values():
            handle.close()

    def _open_inner(self, handler: Handler, request: Request) -> Exchange | None:
        parts = urlsplit(request.url)
        origin = self._origins.get(parts.netloc.rpartition("@")[2])
        if origin is None:
            return handler.open(request)

        def flagged(step: Step) -> Step:
            if not isinstance(step, Send):
                return step
            sent = step.request or request
            headers = with_header(sent.headers, _HANDLED, self._flag)
            return Send(sent._replace(url=request.url, headers=headers))

        real_url = origin + parts._replace(scheme="", netloc="").geturl()
        exchange = handler.open(request._replace(url=real_url))
        return exchange and with_steps_changed(exchange, flagged)

    def _open_outer(self, handler: Handler, request: Request) -> Exchange | None:
        if header(request.headers, _HANDLED) != self._flag:
            return handler.open(request)
        headers = without_headers(request.headers, (_HANDLED,))
        return _let_through(request._replace(headers=headers))


def _let_through(request: Request) -> Generator[Step, Any, None]:
    try:
        yield Send(request)
        yield Relay()
    except Interrupted:
        return
