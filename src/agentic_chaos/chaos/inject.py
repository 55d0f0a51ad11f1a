"""The door around a Python callable."""

from collections.abc import Awaitable, Callable
from types import CoroutineType
from typing import Any, TypeVar

from agentic_chaos.chaos import fidelity
from agentic_chaos.chaos.calls import CallRecord
from agentic_chaos.chaos.code_effects import Injector
from agentic_chaos.chaos.context import ChaosSession, context_session, fallbacks, serving_session
from agentic_chaos.chaos.faults.base import BaseFault, has_own_trigger
from agentic_chaos.chaos.faults.names import Faults
from agentic_chaos.chaos.faults.reply_text import clean_copy
from agentic_chaos.chaos.faults.stream import StreamFault
from agentic_chaos.chaos.hits import Site
from agentic_chaos.chaos.selection import Edge
from agentic_chaos.chaos.triggers import Triggered

T = TypeVar("T")


def chaos_call(
    fn: Callable[..., T],
    *args: Any,
    step_id: str | None = None,
    step_name: str | None = None,
    faults: Faults | None = None,
    **kwargs: Any,
) -> T:
    """Call `fn` under the active session's fault, or plainly if there is no session.

    `faults` names the one to use here: None means whichever is configured, and [] none.
    """
    session = context_session()
    if session is None and not (fallbacks and (session := serving_session())):
        return fn(*args, **kwargs) if kwargs else fn(*args)
    return call_in(session, fn, args, kwargs, step_id, step_name, faults)


async def chaos_acall(
    fn: Callable[..., Awaitable[T]],
    *args: Any,
    step_id: str | None = None,
    step_name: str | None = None,
    faults: Faults | None = None,
    **kwargs: Any,
) -> T:
    """`chaos_call` for an async `fn`. Delays never block the loop."""
    session = context_session()
    if session is None and not (fallbacks and (session := serving_session())):
        return await (fn(*args, **kwargs) if kwargs else fn(*args))
    return await acall_in(session, fn, args, kwargs, step_id, step_name, faults)


def call_in(
    session: ChaosSession,
    fn: Callable[..., T],
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
    step_id: str | None,
    step_name: str | None,
    faults: Faults | None,
    edge: Edge = (),
) -> T:
    candidates = session.selector.candidates(faults, "call")
    record = session.begin("call", step_id, step_name)
    injector = None
    try:
        if candidates:
            chosen = session.selector.choose(candidates, record, edge, (args, kwargs))
            injector = _aim(session, record, *chosen) if chosen else None
        if injector is None:
            result = fn(*args, **kwargs) if kwargs else fn(*args)
        else:
            result = injector.run(fn, (args, kwargs))
    except BaseException as error:
        if _settle(session, record, injector, error):
            _score(session, record, injector)
        raise
    if type(result) is CoroutineType:
        # A plain function that returns a coroutine has not yet succeeded or failed.
        return _settled_later(session, record, injector, result)  # type: ignore[return-value, arg-type]
    if injector is None:
        session.finish(record, None)
    elif _settle(session, record, injector, None):
        _score(session, record, injector)
    return result


async def acall_in(
    session: ChaosSession,
    fn: Callable[..., Awaitable[T]],
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
    step_id: str | None,
    step_name: str | None,
    faults: Faults | None,
    edge: Edge = (),
) -> T:
    candidates = session.selector.candidates(faults, "call")
    record = session.begin("call", step_id, step_name)
    injector = None
    try:
        if candidates:
            chosen = session.selector.choose(candidates, record, edge, (args, kwargs))
            injector = _aim(session, record, *chosen) if chosen else None
        result: T = await (
            fn(*args, **kwargs) if injector is None else injector.arun(fn, (args, kwargs))
        )
    except BaseException as error:
        if _settle(session, record, injector, error):
            await _score_off_loop(session, record, injector)
        raise
    if _settle(session, record, injector, None):
        await _score_off_loop(session, record, injector)
    return result


async def _settled_later(
    session: ChaosSession,
    record: CallRecord,
    injector: Injector | Triggered | None,
    work: Awaitable[T],
) -> T:
    try:
        result = await work
    except BaseException as error:
        if _settle(session, record, injector, error):
            await _score_off_loop(session, record, injector)
        raise
    if _settle(session, record, injector, None):
        await _score_off_loop(session, record, injector)
    return result


def _aim(
    session: ChaosSession, record: CallRecord, fault: BaseFault, site: Site
) -> Injector | Triggered | None:
    if isinstance(fault, StreamFault):
        raise fault.misplaced()
    if session.dry_run:
        session.plan_hit(record, fault.name)
        fault.advance_preview()
        return None
    if session.safety.limited:
        session.admit_injection(record)
    session.chooser.fired(fault, site.step_name or site.step_id, in_code=True)
    if has_own_trigger(fault):
        return Triggered(fault, site)
    if (injection := fault.in_code(site)) is None:
        return None
    injector = Injector(fault.name, injection, site)
    if fidelity.active():
        injector.copy = clean_copy
    return injector


def _settle(
    session: ChaosSession,
    record: CallRecord,
    injector: Injector | Triggered | None,
    error: BaseException | None,
) -> bool:
    """Log the call's event and its end. True if a judge should now score the event."""
    # Cancellation and Ctrl-C record no event, and an abort must not take their place.
    abandoned = error is not None and not isinstance(error, Exception)
    if injector is not None and injector.hit is not None and not abandoned:
        session.add_hit(record, injector.hit)
    session.finish(record, None if error is None else type(error).__name__, abandoned=abandoned)
    if injector is None or injector.baseline is None or record.hit is None:
        return False
    return fidelity.active() is not None


def _score(session: ChaosSession, record: CallRecord, injector: Any) -> None:
    fidelity.score_call(session, record, injector.baseline, injector.result)


async def _score_off_loop(session: ChaosSession, record: CallRecord, injector: Any) -> None:
    """A judge may wait on a model, or run a loop of its own."""
    import asyncio

    try:
        asyncio.get_running_loop()
    except RuntimeError:  # Under trio.
        _score(session, record, injector)
    else:
        await asyncio.to_thread(_score, session, record, injector)
