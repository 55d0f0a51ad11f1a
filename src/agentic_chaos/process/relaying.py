"""Handlers that stand between a run's doors and its engine."""

from collections.abc import Callable, Generator
from typing import Any

from agentic_chaos.protocols.http import Request
from agentic_chaos.protocols.steps import Exchange, Handler, Interrupted, Stall, Step


class Relaying:
    """`inner`, with `open_exchange` in place of its `open`."""

    def __init__(self, inner: Handler, open_exchange: Callable[[Request], Exchange | None]) -> None:
        self._inner = inner
        self._open = open_exchange

    def open(self, request: Request) -> Exchange | None:
        return self._open(request)

    def report_bug(self, description: str) -> None:
        self._inner.report_bug(description)

    def report_uncovered(self, description: str) -> None:
        self._inner.report_uncovered(description)


def with_short_stalls(inner: Handler, longest: float) -> Handler:
    """For a client that is on the real clock while its run is on virtual time."""

    def shorten(step: Step) -> Step:
        return step._replace(limit=min(step.limit, longest)) if isinstance(step, Stall) else step

    def open_exchange(request: Request) -> Exchange | None:
        exchange = inner.open(request)
        return exchange and with_steps_changed(exchange, shorten)

    return Relaying(inner, open_exchange)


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
