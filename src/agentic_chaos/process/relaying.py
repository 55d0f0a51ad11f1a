"""Handlers that stand between a run's doors and its engine."""

from collections.abc import Callable, Generator
from typing import Any

from agentic_chaos.protocols.http import Request
from agentic_chaos.protocols.steps import Exchange, Handler, Interrupted, Stall, Step


class Relaying:
    """Passes everything on to `inner`."""

    def __init__(self, inner: Handler) -> None:
        self.inner = inner

    def open(self, request: Request) -> Exchange | None:
        return self.inner.open(request)

    def report_bug(self, description: str) -> None:
        self.inner.report_bug(description)

    def report_uncovered(self, description: str) -> None:
        self.inner.report_uncovered(description)


class ShortStalls(Relaying):
    """For a client that is on the real clock while its run is on virtual time."""

    def __init__(self, inner: Handler, longest: float) -> None:
        super().__init__(inner)
        self._longest = longest

    def open(self, request: Request) -> Exchange | None:
        exchange = self.inner.open(request)
        return exchange and with_steps_changed(exchange, self._shorten)

    def _shorten(self, step: Step) -> Step:
        if isinstance(step, Stall):
            return step._replace(limit=min(step.limit, self._longest))
        return step


def with_steps_changed(
    exchange: Exchange, change: Callable[[Step], Step]
) -> Generator[Step, Any, None]:
    try:
        step = exchange.send(None)
        while True:
            try:
                result = yield change(step)
            except Interrupted as interruption:
                step = exchange.throw(interruption)
            else:
                step = exchange.send(result)
    except StopIteration:
        return
