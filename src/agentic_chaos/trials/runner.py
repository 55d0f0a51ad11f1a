"""Runs a workload once under faults, and makes its trace. Every run comes through here."""

from collections import Counter
from collections.abc import Callable
from contextlib import closing, suppress
from typing import NamedTuple, get_args

from agentic_chaos.chaos.attempt import Attempt
from agentic_chaos.chaos.context import ChaosSession
from agentic_chaos.chaos.engine import WireEngine
from agentic_chaos.chaos.fault_plan import FaultPlan
from agentic_chaos.chaos.guard import WriteGuard
from agentic_chaos.chaos.tracing import traced, with_content
from agentic_chaos.chaos.watch import Event, Watch
from agentic_chaos.intercept.uploads import OVERSIZED
from agentic_chaos.process.agent import Mode
from agentic_chaos.process.ending import Ending
from agentic_chaos.safety import ChaosAbortedError
from agentic_chaos.support.errors import UsageError
from agentic_chaos.trials.reset import reset
from agentic_chaos.trials.retyping import rest_of
from agentic_chaos.trials.settings import Settings
from agentic_chaos.trials.watchdog import TICK_SECONDS, Usual, Watchdog
from agentic_chaos.trials.workload import Execution, Workload
from agentic_chaos.verdict.baseline import Baseline
from agentic_chaos.verdict.evidence import Evidence
from agentic_chaos.verdict.judge import Judgement, judge
from agentic_chaos.verdict.trace import Crash, CutOff, Fallback, Ruling, Trace

# Longer than any timeout that is meant as one; the longest seen in a framework is 1,800 s.
_VIRTUAL_STALL_SECONDS = 3600.0
_OPAQUE_TESTS = (
    "A test failed, and its runner does not tell a wrong answer from a reported failure. "
    "Search a script that runs the agent."
)
_CUT_OFFS: dict[str | None, CutOff] = {reason: reason for reason in get_args(CutOff)}


class Finished(NamedTuple):
    """A run that has ended. Nothing here is redacted."""

    trace: Trace
    attempts: list[Attempt]
    """One for each of the trace's calls."""
    ending: Ending
    session: ChaosSession
    uncovered: list[str]
    """Traffic that faults could not reach."""
    bypassed: list[str]
    """The part of it that no gate saw either, such as a WebSocket. It may well be a write."""

    @property
    def usual(self) -> Usual:
        return Usual(self.trace.seconds, Counter(call.role for call in self.trace.calls))


class TrialRunner:
    """Thread-safe. A `replayed` run is answered from a recording, and stalls run their course."""

    def __init__(self, workload: Workload, settings: Settings, *, replayed: bool = False) -> None:
        self.workload = workload
        self.settings = settings
        self.usual: Usual | None = None
        self._replayed = replayed
        self._classifier = settings.scope.classifier()
        self._usual_writes = 0
        self._routine: set[tuple[str, str]] = set()

    def run(
        self,
        plan: FaultPlan,
        gate: Watch,
        mode: Mode,
        *,
        on_idle: Callable[[], None] = lambda: None,
        on_stall: Callable[[Attempt], None] = lambda attempt: None,
    ) -> Finished:
        """`on_idle` is called whenever the agent only waits after a fault, and when it ends."""
        if self.settings.resume is not None:
            self._require_resumable(mode)
        if mode.is_trial and self.settings.reset:
            reset(self.settings.reset, self.workload.redactor)
        mode = mode._replace(allow_effects=self.settings.allow_effects)
        with closing(self.workload.prepare(mode)) as run:
            return self._attend(run, plan, gate, mode, on_idle, on_stall)

    def _require_resumable(self, mode: Mode) -> None:
        if mode.test:
            raise UsageError("--resume does not go with a pytest suite.")
        sandbox = self.workload.sandbox if mode.sandbox else None
        can_undo = self.settings.reset and self.settings.allow_effects
        if sandbox and sandbox.level != "private" and not can_undo:
            raise UsageError(
                "A resumed agent needs what it had saved, and here trials have no files of their "
                f"own. So --resume needs --allow-effects and --reset CMD. {sandbox.advice}"
            )

    def _attend(
        self,
        run: Execution,
        plan: FaultPlan,
        gate: Watch,
        mode: Mode,
        on_idle: Callable[[], None],
        on_stall: Callable[[Attempt], None],
    ) -> Finished:
        settings, session = self.settings, plan.session()
        session.redactor = self.workload.redactor
        watchdog = Watchdog(run, self.usual, settings.patience, on_idle)
        longest_stall = settings.patience if self._replayed else settings.deadline
        engine = WireEngine(
            session,
            self._classifier,
            gate=gate,
            evidence=isinstance(gate, WriteGuard),  # Only real runs under faults make a report.
            stall_limit=max(longest_stall, _VIRTUAL_STALL_SECONDS * mode.virtual_time),
            heartbeat_limit=longest_stall,
            clock=run.now,
            epoch=mode.start_at.epoch if mode.start_at else None,
        )
        bypassed: list[str] = []

        def on_uncovered(what: str) -> None:
            if not what.startswith(OVERSIZED):
                bypassed.append(what)
                if mode.refuses:
                    run.stop(f"it tried {what} (--allow-effects)")

        def resumes(exit_code: int) -> bytes | None:
            if exit_code == 0 and gate.carried_on:
                return None
            gate.life += 1
            return rest_of(mode.stdin or b"", gate.attempts)

        def listen(event: Event, attempt: Attempt) -> None:
            watchdog.note(event, attempt)
            if event == "stalling":
                on_stall(attempt)
            elif event == "cancel" or event == "kill":
                run.interrupt(event, resumes)
            elif event == "halted" or (event == "outwaited" and self._replayed):
                run.stop(event)

        def await_ending() -> Ending:
            while (ending := run.wait(TICK_SECONDS)) is None:
                watchdog.tick()
                with suppress(ChaosAbortedError):
                    session.safety.check()  # A time limit may pass between calls.
                if session.safety.abort:
                    run.stop("aborted")
            return ending

        engine.on_uncovered, gate.listener, gate.can_interrupt = on_uncovered, listen, True
        run.start(engine)
        ending = await_ending()
        if ending.services:
            self._await_late_writes(run, gate, ending)
        on_idle()  # The next agent can start while this one is judged.
        ruling = self._ruling(run, gate, ending)
        run.finish()
        ending = self._with_escape(await_ending(), gate)
        for attempt in gate.attempts[:]:
            # Not every replayed call: a client that signs its requests has no end of secrets.
            if attempt.sent or not (self._replayed and plan.faults):
                attempt.register_secrets(session.redactor)
        attempts = [attempt for attempt in gate.attempts[:] if attempt.index >= 0]
        trace = self._trace(plan, gate, attempts, ending)._replace(check=ruling, bug=engine.bug)
        return Finished(trace, attempts, ending, session, engine.uncovered, bypassed)

    def judge(
        self, trace: Trace, baseline: Baseline | None = None, fallback: Fallback | None = None
    ) -> Judgement:
        """Its text is redacted."""
        deadline, gave_up = self.settings.deadline, self.settings.gave_up_pattern()
        redact = self.workload.redactor.text
        evidence = Evidence(
            trace, baseline, deadline=deadline, gave_up=gave_up, redact=redact, fallback=fallback
        )
        return judge(evidence)

    def _await_late_writes(self, run: Execution, gate: Watch, ending: Ending) -> None:
        """A service that has answered well may still be backing off, in the background."""

        def writes() -> int:
            return sum(each.call.acts and each.landed for each in gate.attempts[:])

        if not any(attempt.fault for attempt in gate.attempts[:]):
            self._usual_writes = writes()
        elif not (ending.exit_code or ending.stopped or ending.error_answers or ending.escaped):
            run.linger(lambda: writes() >= self._usual_writes, self.settings.deadline)

    def _ruling(self, run: Execution, gate: Watch, ending: Ending) -> Ruling | None:
        called = any(attempt.index >= 0 for attempt in gate.attempts[:])
        if _obstacle(gate, ending) or ending.stopped or ending.exit_code or not called:
            return None
        return self.settings.answer_check().rule(run, ending)

    def _with_escape(self, ending: Ending, gate: Watch) -> Ending:
        """An exception that escaped a handler is the crash, unless it does so with no fault too."""
        if not any(attempt.fault for attempt in gate.attempts[:]):
            self._routine |= {(each.type, each.where) for each in ending.escaped}
        new = (each for each in ending.escaped if (each.type, each.where) not in self._routine)
        if ending.stopped or (crash := next(new, None)) is None:
            return ending
        unshown = ending.services and not ending.service_failure
        return ending._replace(crash=crash, stderr=ending.stderr + crash.traceback * bool(unshown))

    def _trace(
        self, plan: FaultPlan, gate: Watch, attempts: list[Attempt], ending: Ending
    ) -> Trace:
        def tell(attempt: Attempt) -> bool:
            """Whether to keep what was said. A baseline has every recorded reply already."""
            if self._replayed:
                return not plan.faults or attempt.fault is not None or attempt.source == "service"
            return faulted

        faulted = any(attempt.fault for attempt in attempts)
        is_opaque = self._replayed and faulted and ending.opaque_tests and ending.exit_code > 0
        return Trace(
            tuple(with_content(each) if tell(each) else traced(each) for each in attempts),
            ending.exit_code,
            ending.stdout,
            ending.stderr,
            ending.seconds,
            ending.crash and Crash(*ending.crash[:3]),
            cut_off=_CUT_OFFS.get(ending.stopped),
            obstacle=_obstacle(gate, ending) or _OPAQUE_TESTS * is_opaque,
            burst=any(each.length > 1 for each in (plan.schedule.strikes if plan.schedule else ())),
            files=ending.changes,
            lives=gate.life + 1,
            error_answers=ending.error_answers,
        )


def _obstacle(gate: Watch, ending: Ending) -> str:
    if blocked := next((effect for effect in ending.effects if effect.blocked), None):
        return f"It was kept from the {blocked.kind} {blocked.target} (--allow-effects)."
    if gate.obstacle:
        return gate.obstacle
    if ending.stopped and ending.stopped not in _CUT_OFFS:
        return f"It was cut off: {ending.stopped}."
    if ending.interrupted and ending.exit_code:
        return "The run was interrupted."
    if ending.never_listened:
        return ending.never_listened
    if ending.service_failure and not any(each.fault for each in gate.attempts):
        return ending.service_failure
    for each in gate.attempts:
        if ending.stopped == "silent" and each.sent and each.broke == "closed" and not each.raw:
            return "A real service did not answer in time."
        if each.index < 0 and each.fate and not (each.call.idempotent or each.call.idempotency_key):
            return f"{each.call.label}, outside --target, was kept back (--allow-writes)."
    return ""
