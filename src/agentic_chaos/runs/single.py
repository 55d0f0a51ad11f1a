"""One real run of an agent under faults, and its verdict."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from agentic_chaos.chaos.attempt import Attempt, Facts
from agentic_chaos.chaos.choosing import FaultPlan
from agentic_chaos.chaos.context import ChaosSession
from agentic_chaos.chaos.engine import WireEngine
from agentic_chaos.chaos.schedule import Schedule, Site
from agentic_chaos.contracts import wire_rules
from agentic_chaos.launch.agent import Mode
from agentic_chaos.launch.ending import Ending
from agentic_chaos.launch.launcher import Launcher
from agentic_chaos.runs import timeline
from agentic_chaos.runs.check import Check
from agentic_chaos.runs.findings import Symptom
from agentic_chaos.runs.guard import HELD_BACK, WriteGuard
from agentic_chaos.runs.watch import has_longer_timeout
from agentic_chaos.safety import CircuitBreaker
from agentic_chaos.wire.classify import Classifier

NO_CALL_HINT = (
    "For an agent in another language, or one that runs Python with -I, -E or -S, add "
    "--upstream URL. Check --target and --ignore too."
)
_BREAKER_POLL_SECONDS = 0.25


class RunSettings(NamedTuple):
    check: Check = Check()
    breaker: CircuitBreaker | None = None
    dry_run: bool = False
    allow_writes: Sequence[str] = ()
    deadline: float = 120.0
    """The longest stall."""


class RunResult(NamedTuple):
    """Its own text is redacted; that of `ending` is not."""

    verdict: str
    reason: str
    symptoms: list[Symptom]
    timeline: list[timeline.Row]
    schedule: Schedule
    """The faults that fired. As `--at`, it repeats the run."""
    wrote: bool
    """A write that `allow_writes` does not cover was really sent."""
    uncovered: list[str]
    ending: Ending
    session: ChaosSession

    def as_json(self) -> dict[str, Any]:
        return {
            "verdict": self.verdict,
            "reason": self.reason,
            "schedule": str(self.schedule),
            "exit_code": self.ending.exit_code,
            "seconds": round(self.ending.seconds, 3),
            "findings": [symptom.as_json() for symptom in self.symptoms],
            "timeline": self.timeline,
        }


def run_once(
    launcher: Launcher,
    mode: Mode,
    plan: FaultPlan,
    classifier: Classifier,
    settings: RunSettings,
    on_stall: Callable[[Attempt], None] = lambda attempt: None,
) -> RunResult:
    session = ChaosSession(plan.faults, breaker=settings.breaker, dry_run=settings.dry_run)
    session.redactor = redactor = launcher.redactor
    guard = WriteGuard(settings.allow_writes, on_stall)
    run = launcher.prepare(mode)
    engine = WireEngine(
        session,
        plan.chooser(),
        classifier,
        gate=guard,
        stall_limit=settings.deadline,
        clock=run.now,
    )
    run.start(engine)
    while (ending := run.wait(_BREAKER_POLL_SECONDS)) is None:
        if session.safety.abort:
            run.stop("aborted")
    for attempt in guard.attempts:
        attempt.teach(redactor)
    facts = [attempt.facts() for attempt in guard.attempts]
    symptoms = [
        symptom._replace(detail=redactor.text(symptom.detail))
        for symptom in _symptoms(guard, facts, settings)
    ]
    verdict, reason = _verdict(engine, guard, ending, symptoms, settings)
    hits = [Site("", fact.number).hit_by(fact.fault) for fact in facts if fact.fault]
    return RunResult(
        verdict,
        redactor.text(reason),
        symptoms,
        timeline.rows(guard.attempts, facts, guard.notes, redactor),
        Schedule(tuple(hits)),
        any(attempt.sent and guard.guards(attempt.call) for attempt in guard.attempts),
        [redactor.text(text) for text in engine.uncovered],
        ending,
        session,
    )


def _symptoms(guard: WriteGuard, facts: list[Facts], settings: RunSettings) -> Iterator[Symptom]:
    attempts = guard.attempts
    for write, source in guard.refused[:1]:
        assert source.fault is not None
        yield Symptom(
            "wrong_side_effect",
            f"{write.call.label} took its arguments from call {source.index}, which "
            f"{source.fault.name} had damaged. It was refused.",
            write.call.request.origin,
        )
    for again, detail in wire_rules.duplicate_writes(facts):
        if guard.notes.get(again.number) == HELD_BACK:
            detail += " The repeat was not sent; it got the first reply."
            yield Symptom(
                "duplicate_side_effect", detail, attempts[again.number].call.request.origin
            )
    for attempt in attempts:
        if attempt.outwaited and not has_longer_timeout(attempt):
            waited = f"{attempt.call.label} was still waiting after {settings.deadline:g} s."
            yield Symptom("hang", waited, attempt.call.request.origin)
            break


def _verdict(
    engine: WireEngine,
    guard: WriteGuard,
    ending: Ending,
    symptoms: list[Symptom],
    settings: RunSettings,
) -> tuple[str, str]:
    session = engine.session
    if engine.bugs:
        return "inconclusive", f"agentic-chaos itself failed, not your agent: {engine.bugs[0]}"
    if session.safety.abort:
        return "failed", f"Chaos aborted: {session.safety.abort['threshold']}."
    if crash := ending.crash:
        where = f" at {crash.where}" if crash.where else ""
        return "failed", f"The agent crashed{where} with {crash.type}: {crash.message}"
    if ending.exit_code:
        return "failed", f"The agent exited {ending.exit_code}."
    if symptoms:
        return "failed", "The agent exited 0, but see above."
    if not guard.attempts:
        return "inconclusive", f"No call was seen. {NO_CALL_HINT}"
    ruling = settings.check.rule(ending)
    fired = any(attempt.fault for attempt in guard.attempts)
    if ruling and not ruling.right:
        blameless = "" if fired else " No fault fired, so it fails by itself."
        return "failed", f"The agent exited 0, but {ruling.reason}.{blameless}"
    if settings.dry_run:
        return "inconclusive", "This was a dry run, so no fault fired."
    if not fired:
        return "inconclusive", (
            "No fault fired. Raise --probability, or aim --at one of the calls above with a fault "
            "that suits it (`agentic-chaos faults`)."
        )
    if ruling:
        return "passed", "The agent exited 0 with the right answer."
    return "passed", "The agent exited 0. Its answer was not checked: add --expect or --check."
