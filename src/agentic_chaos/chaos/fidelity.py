"""Scoring how much of a result a fault left intact: the active judge, and how it is asked."""

from __future__ import annotations

from collections.abc import Awaitable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from threading import get_ident
from typing import TYPE_CHECKING, Any, NamedTuple

from agentic_chaos.chaos.context import ChaosSession, serving_session
from agentic_chaos.chaos.faults.names import Faults
from agentic_chaos.chaos.selection import Candidates, Selector

if TYPE_CHECKING:
    from agentic_chaos.chaos.calls import CallRecord
    from agentic_chaos.models.chaos_event import ChaosEvent


class _Block(NamedTuple):
    """An open `fidelity_session`."""

    session: Any
    thread: int
    chaos: ChaosSession | None
    """The chaos session that it was opened in."""


_in_context: ContextVar[Any] = ContextVar("fidelity_session", default=None)
_open: dict[object, _Block] = {}


@contextmanager
def activated(session: Any) -> Iterator[None]:
    """Make `session.judge` the judge of this block."""
    if _in_context.get() is not None:
        raise RuntimeError("Nested fidelity sessions are not supported. Use one judge at a time.")
    key = object()
    _in_context.set(session)
    _open[key] = _Block(session, get_ident(), serving_session())
    try:
        yield
    finally:
        del _open[key]
        # No token: an async fixture may leave in another context than it entered.
        _in_context.set(None)


def active() -> Any:
    """This context's fidelity session, or else the only one that another thread could lend it."""
    if (own := _in_context.get()) is not None or not _open:
        return own
    lent = [
        block.session
        for block in _open.copy().values()
        if block.thread != get_ident() and block.chaos in (None, serving_session())
    ]
    return lent[0] if len(lent) == 1 else None


def score_outcome(
    event: ChaosEvent,
    *,
    baseline: Any,
    observed: Any,
    step_id: str | None = None,
    step_name: str | None = None,
) -> None:
    """Put the active judge's score on `event`. Does nothing with no judge or no baseline."""
    session = active()
    if session is None or baseline is None:
        return
    with _Unfaulted().bound():
        score = session.judge.score(
            baseline=baseline, observed=observed, step_id=step_id, step_name=step_name
        )
        event.fidelity_score = checked_score(finished(score))
    event.detail["judge"] = session.judge.name


def score_call(session: ChaosSession, record: CallRecord, baseline: Any, observed: Any) -> None:
    """Score the event of a call. A judge that fails costs only the score."""
    assert record.hit is not None
    event, step = record.hit.event, {"step_id": record.step_id, "step_name": record.step_name}
    try:
        score_outcome(event, baseline=baseline, observed=observed, **step)
    except Exception as error:
        from logging import getLogger

        reason = event.detail["judge_error"] = f"{type(error).__name__}: {error}"
        notice = session.redactor.text(f"The judge could not score {event.fault_type}. {reason}")
        getLogger("agentic_chaos").warning("agentic-chaos: %s", notice)


def checked_score(value: Any) -> float:
    try:
        if 0 <= (score := float(value)) <= 1:
            return score
    except (TypeError, ValueError):
        pass
    raise ValueError(f"A fidelity score must be between 0.0 and 1.0, not {value!r}.")


def finished(result: Any) -> Any:
    """`result`, run to its end if it is awaitable: in a thread, since this one may have a loop."""
    if not isinstance(result, Awaitable):
        return result
    import asyncio
    from concurrent.futures import ThreadPoolExecutor

    async def wait() -> Any:
        return await result

    with ThreadPoolExecutor(1) as thread:
        return thread.submit(copy_context().run, asyncio.run, wait()).result()


class _NoFaults(Selector):
    def candidates(self, wanted: Faults | None, kind: str) -> Candidates:
        return ()


class _Unfaulted(ChaosSession):
    """Takes the judge's own wrapped calls, which would otherwise be hit and scored without end."""

    def __init__(self) -> None:
        super().__init__([])
        self.selector = _NoFaults([])
