"""One run's private proxies.

A routed call from a hooked process meets two doors. The inner one handles it, as it knows the
caller and shares its clock, and flags the real request so that the proxy lets it through.
"""

import os
from collections.abc import Generator, Sequence
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from agentic_chaos.process.relaying import Relaying, with_steps_changed
from agentic_chaos.process.routing import Route
from agentic_chaos.protocols.http import Request, header, with_header, without_headers
from agentic_chaos.protocols.steps import Exchange, Handler, Interrupted, Relay, Send, Step

if TYPE_CHECKING:
    from agentic_chaos.intercept.proxy import ProxyThread

_HANDLED = "x-agentic-chaos-handled"


class Proxies:
    def __init__(self, thread: "ProxyThread", routes: Sequence[Route], handler: Handler) -> None:
        self._flag = os.urandom(16).hex()
        outer = _OuterDoor(handler, self._flag)
        origins = dict.fromkeys(route.origin for route in routes)
        self._handles = {origin: thread.open(outer, origin) for origin in origins}
        self.variables = {r.variable: r.through(self._handles[r.origin].url) for r in routes}

    def inside(self, handler: Handler) -> Handler:
        origins = {urlsplit(handle.url).netloc: real for real, handle in self._handles.items()}
        return _InnerDoor(handler, self._flag, origins)

    def close(self) -> None:
        for handle in self._handles.values():
            handle.close()


class _InnerDoor(Relaying):
    def __init__(self, inner: Handler, flag: str, origins: dict[str, str]) -> None:
        super().__init__(inner)
        self._flag = flag
        self._origins = origins

    def open(self, request: Request) -> Exchange | None:
        parts = urlsplit(request.url)
        origin = self._origins.get(parts.netloc.rpartition("@")[2])
        if origin is None:
            return self.inner.open(request)

        def flagged(step: Step) -> Step:
            if not isinstance(step, Send):
                return step
            sent = step.request or request
            headers = with_header(sent.headers, _HANDLED, self._flag)
            return Send(sent._replace(url=request.url, headers=headers))

        real_url = origin + parts._replace(scheme="", netloc="").geturl()
        exchange = self.inner.open(request._replace(url=real_url))
        return exchange and with_steps_changed(exchange, flagged)


class _OuterDoor(Relaying):
    def __init__(self, inner: Handler, flag: str) -> None:
        super().__init__(inner)
        self._flag = flag

    def open(self, request: Request) -> Exchange | None:
        if header(request.headers, _HANDLED) != self._flag:
            return self.inner.open(request)
        headers = without_headers(request.headers, (_HANDLED,))
        return _let_through(request._replace(headers=headers))


def _let_through(request: Request) -> Generator[Step, Any, None]:
    try:
        yield Send(request)
        yield Relay()
    except Interrupted:
        return
