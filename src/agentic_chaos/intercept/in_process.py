"""Tells a transport that hands its requests to an app in this process from one that sends them.

The experiment: each function that a transport holds is watched, and the transport is given a probe
while it is kept off the network. If the probe arrives as an ASGI or WSGI call, that is an app. The
app itself never sees the probe.
"""

import sys
from collections.abc import Awaitable, Callable, Iterator
from contextlib import suppress
from contextvars import ContextVar
from functools import cache
from typing import Any, Protocol

from agentic_chaos.intercept.driver import sending
from agentic_chaos.protocols.http import Request

_PROBE_PATH = "/agentic-chaos-probe"
PROBE = Request("OPTIONS", f"http://probe.invalid{_PROBE_PATH}", [], b"")
_VERDICT = "_agentic_chaos_has_app"
_MAX_DEPTH = 3

_probing = ContextVar("probing", default=False)


class Observer(Protocol):
    def is_inside(self, url: str) -> bool: ...

    def app_found(self) -> None: ...

    def answered(self, status: int) -> None: ...

    def escaped(self, error: Exception) -> None: ...


observer: Observer | None = None
"""Set under `run` and `explore`. Elsewhere an app in memory may be the very thing to break."""


def is_request(value: Any) -> bool:
    """Whether it is an ASGI scope or a WSGI environ."""
    return type(value) is dict and (
        "wsgi.input" in value or (value.get("type") in ("http", "websocket") and "path" in value)
    )


async def has_app(transport: Any, method: str, probe: Callable[[Any], Awaitable[object]]) -> bool:
    """`probe` sends `PROBE` through a transport's `method`, which it is given."""
    if observer is None:
        return False
    for layer in _layers(transport, method, _MAX_DEPTH):
        if _VERDICT not in vars(layer):
            vars(layer)[_VERDICT] = await _experiment(layer, method, probe, observer)
        if vars(layer)[_VERDICT]:
            return True
    return False


def _layers(transport: Any, method: str, depth: int) -> Iterator[Any]:
    """It, and the transports that it wraps."""
    if hasattr(transport, "__dict__"):
        yield transport
        for part in list(vars(transport).values()) if depth else ():
            if hasattr(type(part), method):
                yield from _layers(part, method, depth - 1)


async def _experiment(
    layer: Any, method: str, probe: Callable[[Any], Awaitable[object]], observer: Observer
) -> bool:
    held = vars(layer)
    watched = {name: _Watched(part, observer) for name, part in held.items() if _could_be_app(part)}
    if not watched:
        return False
    _forbid_network_to_probes()
    held.update(watched)
    probing, in_flight = _probing.set(True), sending.set([PROBE])
    try:
        with suppress(Exception):
            await probe(getattr(layer, method))
    finally:
        _probing.reset(probing)
        sending.reset(in_flight)
        held.update({name: each.__wrapped__ for name, each in watched.items() if not each.probed})
    if found := any(each.probed for each in watched.values()):
        observer.app_found()
    return found


def _could_be_app(part: Any) -> bool:
    from agentic_chaos.support.signatures import signature

    for count in (2, 3) if callable(part) and not isinstance(part, type) else ():
        with suppress(TypeError, ValueError):
            signature(part).bind(*range(count))
            return True
    return False


@cache
def _forbid_network_to_probes() -> None:
    def audit(event: str, _: object) -> None:
        if event in ("socket.connect", "socket.getaddrinfo", "subprocess.Popen") and _probing.get():
            raise PermissionError("A probe goes nowhere.")

    sys.addaudithook(audit)


class _Watched:
    """Stands in for a function that may be an app. If it is, the observer hears how it answers."""

    probed = False

    def __init__(self, app: Any, observer: Observer) -> None:
        self.__wrapped__ = app
        self._observer = observer

    def __getattr__(self, name: str) -> Any:
        return getattr(self.__wrapped__, name)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if len(args) in (2, 3) and is_request(args[0]):
            return self._as_asgi(*args) if len(args) == 3 else self._as_wsgi(*args)
        if _probing.get():
            raise PermissionError("A probe goes nowhere.")
        return self.__wrapped__(*args, **kwargs)

    async def _as_asgi(self, scope: dict[str, Any], receive: Any, send: Any) -> None:
        async def sending_on(message: dict[str, Any]) -> None:
            if message["type"] == "http.response.start":
                self._observer.answered(message["status"])
            await send(message)

        if scope["path"].endswith(_PROBE_PATH):
            self.probed = True
            await send({"type": "http.response.start", "status": 204, "headers": []})
            await send({"type": "http.response.body"})
            return
        try:
            await self.__wrapped__(scope, receive, sending_on)
        except Exception as error:
            self._observer.escaped(error)
            raise

    def _as_wsgi(self, environ: dict[str, Any], start_response: Any) -> Any:
        def starting(status: str, *rest: Any) -> Any:
            self._observer.answered(int(status[:3]))
            return start_response(status, *rest)

        if environ.get("PATH_INFO", "").endswith(_PROBE_PATH):
            self.probed = True
            start_response("204 No Content", [])
            return []
        try:
            return self.__wrapped__(environ, starting)
        except Exception as error:
            self._observer.escaped(error)
            raise
