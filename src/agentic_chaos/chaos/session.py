"""Opening a session."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager

from agentic_chaos.chaos.context import ChaosSession, context_session
from agentic_chaos.chaos.faults.base import BaseFault
from agentic_chaos.chaos.faults.names import Faults, listed
from agentic_chaos.safety import CircuitBreaker
from agentic_chaos.support.errors import UsageError

Names = str | Sequence[str]


@contextmanager
def chaos_session(
    faults: Faults | None = None,
    *,
    breaker: CircuitBreaker | None = None,
    dry_run: bool = False,
    intercept: bool = False,
    at: str | None = None,
    process_wide: bool = False,
    read_only: Names = (),
    write: Names = (),
    idempotency_key: Names = (),
    allow_writes: Names = (),
) -> Iterator[ChaosSession]:
    """Inject `faults` into the instrumented calls of this block and the tasks that it starts.

    `at` is a schedule such as "2:rate_limit", which stands in for `faults`. `process_wide` reaches
    every thread. `intercept` does too, and also hits HTTP calls that have no wrapper, behind the
    write guard. The last four keywords tell that what the options of those names tell `run`.
    """
    outer = context_session()
    if outer is not None and not outer.safety.ended:
        raise RuntimeError("Nested chaos sessions are not supported. Put all faults in one.")
    if faults is None and at is None:
        raise UsageError("chaos_session needs faults or at=. To inject nothing, pass [].")
    instances = _resolve(() if faults is None else faults)
    schedule = None
    if at is not None:
        from agentic_chaos.chaos.schedule import Schedule

        schedule = Schedule.parse(at)
        if not intercept and any(strike.anchor for strike in schedule.strikes):
            raise UsageError(f"The schedule {at!r} names an HTTP call, so it needs intercept=True.")
        given = {fault.name for fault in instances}
        instances += _resolve(name for name in schedule.fault_names if name not in given)
    session = ChaosSession(instances, breaker=breaker, dry_run=dry_run, schedule=schedule)
    session.selector.beside_wire = intercept
    with ExitStack() as stack:
        stack.callback(session.safety.end)
        stack.enter_context(session.bound())
        if intercept or process_wide:
            stack.enter_context(session.process_wide())
        if intercept:
            traffic = {"read_only": read_only, "write": write, "idempotency_key": idempotency_key}
            stack.enter_context(_intercepted(session, allow_writes=allow_writes, **traffic))
        stack.enter_context(session.cleanups)
        yield session


def _resolve(faults: Faults) -> list[BaseFault]:
    entries = listed(faults)
    instances = [entry for entry in entries if isinstance(entry, BaseFault)]
    if len(instances) == len(entries):
        return instances
    # Only names need the catalogue, which takes a while to import.
    from agentic_chaos.chaos.faults.registry import resolve_faults

    return resolve_faults(entries)


@contextmanager
def _intercepted(session: ChaosSession, **traffic: Names) -> Iterator[None]:
    from logging import getLogger

    from agentic_chaos.chaos.draws import RandomDraw
    from agentic_chaos.chaos.engine import WireEngine
    from agentic_chaos.chaos.guard import SessionGuard
    from agentic_chaos.intercept.attaching import intercepting
    from agentic_chaos.protocols.scope import Scope

    def warn(notice: str) -> None:
        getLogger("agentic_chaos").warning("agentic-chaos: %s", session.redactor.text(notice))

    session.chooser.draw = RandomDraw(session.selector.faults)
    scope = Scope.of(**traffic)
    guard = SessionGuard(scope, warn)
    engine = WireEngine(session, scope.classifier(), gate=guard, raise_aborts=True)
    try:
        with intercepting(engine):
            yield
    finally:
        if engine.bug:
            raise RuntimeError(engine.bug)
