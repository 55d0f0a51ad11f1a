"""One real run of an agent under faults, and its verdict."""

import math
import shlex
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import pairwise
from typing import TYPE_CHECKING, Any, NamedTuple

from agentic_chaos.chaos.attempt import Attempt, Facts
from agentic_chaos.chaos.context import ChaosSession
from agentic_chaos.chaos.engine import WireEngine
from agentic_chaos.chaos.fault_plan import FaultPlan
from agentic_chaos.chaos.schedule import Schedule, Site
from agentic_chaos.contracts import wire_rules
from agentic_chaos.process.agent import Mode
from agentic_chaos.process.ending import Ending
from agentic_chaos.process.launcher import Launcher
from agentic_chaos.protocols.classify import Classifier
from agentic_chaos.protocols.identity import signature
from agentic_chaos.safety import ChaosAbortedError, CircuitBreaker
from agentic_chaos.trials import timeline
from agentic_chaos.trials.check import Check
from agentic_chaos.trials.findings import Symptom
from agentic_chaos.trials.guard import BARRED, HELD_BACK, REFUSED, SENT, Write, WriteGuard
from agentic_chaos.trials.watch import has_longer_timeout

if TYPE_CHECKING:
    from agentic_chaos.contracts.results import ContractResult
    from agentic_chaos.models.report import ChaosReport

NO_CALL_HINT = (
    "For an agent in another language, or one that runs Python with -I, -E or -S, add "
    "--upstream URL. Check --target and --ignore too."
)
NO_FAULT_HINT = (
    "Raise --probability, or aim --at a call with a fault that suits it (`agentic-chaos faults`)."
)
UNCHECKED = "The agent exited 0. Its answer was not checked: add --expect or --check."
_NO_FAULT = f"No fault fired. {NO_FAULT_HINT}"
_POLL_SECONDS = 0.1
_OVERDUE = "overdue"


class RunSettings(NamedTuple):
    check: Check = Check()
    breaker: CircuitBreaker | None = None
    dry_run: bool = False
    allow_writes: Sequence[str] = ()
    deadline: float = 120.0
    """The longest stall."""
    target: Sequence[str] = ()
    ignore: Sequence[str] = ()
    read_only: Sequence[str] = ()
    sealed: bool = False
    """Send no write that `allow_writes` does not cover, and end the run at the first."""
    patience: float = math.inf
    """The seconds after which a run is cut off. Each stall adds a `deadline`."""


class RunResult(NamedTuple):
    """Its own text is redacted; that of `ending` and `attempts` is not."""

    verdict: str
    reason: str
    symptoms: list[Symptom]
    timeline: list[timeline.Row]
    schedule: Schedule
    """The faults that fired. As `--at`, it repeats the run."""
    seed: int
    command: str
    unallowed_write: str | None
    """The first that was sent or, in a sealed run, would have been."""
    remarks: list[str]
    ending: Ending
    attempts: list[Attempt]
    session: ChaosSession

    @property
    def unfaulted(self) -> bool:
        """All went well, but no fault fired."""
        return self.reason == _NO_FAULT

    def held_to(self, contracts: "Sequence[ContractResult]") -> "RunResult":
        """A broken contract fails a run that had otherwise gone well."""
        broken = next((each for each in contracts if each.status == "failed"), None)
        if broken is None or not (self.verdict == "passed" or self.unfaulted):
            return self
        reason = self.session.redactor.text(f"It broke {broken.contract}: {broken.message}")
        return self._replace(verdict="failed", reason=reason)

    def report(self) -> "ChaosReport":
        ending, error = self.ending, None
        if ending.crash:
            message = self.session.redactor.text(ending.crash.message)
            error = {"type": ending.crash.type, "message": message}
        elif ending.exit_code:
            error = {"type": "SystemExit", "message": str(ending.exit_code)}
        fields = {"unhandled_error": error, "run": self.as_json()}
        return self.session.to_report(self.command).model_copy(update=fields)

    def as_json(self) -> dict[str, Any]:
        return {
            "verdict": self.verdict,
            "reason": self.reason,
            "schedule": str(self.schedule),
            "seed": self.seed,
            "exit_code": self.ending.exit_code,
            "seconds": round(self.ending.seconds, 3),
            "findings": [symptom.as_json() for symptom in self.symptoms],
            "timeline": self.timeline,
        }


def run_once(
    launcher: Launcher,
    mode: Mode,
    plan: FaultPlan,
    settings: RunSettings,
    on_stall: Callable[[Attempt], None] = lambda attempt: None,
) -> RunResult:
    session = ChaosSession(plan.faults, breaker=settings.breaker, dry_run=settings.dry_run)
    session.redactor = redactor = launcher.redactor
    scope = {"ignore": settings.ignore, "read_only": settings.read_only}
    guard = WriteGuard(settings.allow_writes, Classifier(**scope), sealed=settings.sealed)
    run = launcher.prepare(mode)
    engine = WireEngine(
        session,
        plan.chooser(),
        Classifier(target=settings.target, **scope),
        gate=guard,
        stall_limit=settings.deadline,
        clock=run.now,
    )
    run.start(engine)
    stalls = 0
    while (ending := run.wait(_POLL_SECONDS)) is None:
        for stalled in guard.stalls[stalls:]:
            stalls += 1
            on_stall(stalled)
        with suppress(ChaosAbortedError):
            session.safety.check()  # A time limit may pass between calls.
        if session.safety.abort:
            run.stop("aborted")
        elif guard.writes(BARRED):
            run.stop(BARRED)
        elif run.now() > settings.patience + stalls * settings.deadline:
            run.stop(_OVERDUE)
    attempts = guard.attempts[:]
    for attempt in attempts:
        attempt.teach(redactor)
    facts = [attempt.facts() for attempt in attempts]
    symptoms = [
        symptom._replace(detail=redactor.text(symptom.detail))
        for symptom in _symptoms(guard, facts, ending, settings)
    ]
    unexplained = [] if symptoms else list(filter(_may_be_meant, guard.writes(HELD_BACK)))
    remarks = [f"Not covered: {text}" for text in engine.uncovered]
    remarks += dict.fromkeys(
        f"A repeat of {write.call.label} was not sent; it got the first reply. If the agent means "
        "to repeat it, add --allow-writes GLOB."
        for write in unexplained
    )
    verdict, reason = _verdict(engine, guard, ending, symptoms, settings)
    if verdict == "failed" and unexplained and not session.safety.abort:
        verdict, reason = "inconclusive", f"{reason} The write that was held back may be why."
    unallowed = guard.writes(BARRED if settings.sealed else SENT)
    return RunResult(
        verdict,
        redactor.text(reason),
        symptoms,
        timeline.rows(attempts, facts, guard.notes, redactor),
        _schedule(attempts),
        plan.seed,
        shlex.join(redactor.words(launcher.agent.command)),
        redactor.text(unallowed[0].call.label) if unallowed else None,
        list(map(redactor.text, remarks)),
        ending,
        attempts,
        session,
    )


def _may_be_meant(repeat: Write) -> bool:
    """Whether the service would have answered a repeat otherwise than with its first reply."""
    call, first = repeat.call, repeat.cause
    key = call.idempotency_key
    return not (call.idempotent or (key and first and key == first.call.idempotency_key))


def _schedule(attempts: Sequence[Attempt]) -> Schedule:
    """Calls that raced are named by what they ask, since their numbers may differ next time."""
    if not any(attempt.fault for attempt in attempts):
        return Schedule()
    raced = any(
        other.started < (one.ended or math.inf)
        and one.call.request.lane != (other.call.request.lane or None)
        for one, other in pairwise(attempts)
    )
    seen: Counter[str] = Counter()
    strikes = []
    for attempt in attempts:
        anchor = signature(attempt.call) if raced else ""
        if attempt.fault:
            strikes.append(Site(anchor, seen[anchor]).hit_by(attempt.fault.name))
        seen[anchor] += 1
    return Schedule(tuple(strikes))


def _symptoms(
    guard: WriteGuard, facts: list[Facts], ending: Ending, settings: RunSettings
) -> Iterator[Symptom]:
    attempts = guard.attempts
    for _, _, write, source in guard.writes(REFUSED)[:1]:
        assert source and source.fault
        yield Symptom(
            "wrong_side_effect",
            f"{write.label} took its arguments from call {source.index}, which "
            f"{source.fault.name} had damaged. It was refused.",
            write.request.origin,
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
            return
    if ending.stopped == _OVERDUE:
        yield Symptom("hang", f"It was still going after {ending.seconds:.0f} s.")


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
    if not symptoms:
        if barred := guard.writes(BARRED):
            return "inconclusive", f"It was cut off at a write, {barred[0].call.label}."
        if ending.interrupted and ending.exit_code:
            return "inconclusive", "The run was interrupted."
    if ending.stopped:
        return "failed", "The agent was cut off."
    if crash := ending.crash:
        where = f" at {crash.where}" if crash.where else ""
        return "failed", f"The agent crashed{where} with {crash.type}: {crash.message}"
    if ending.exit_code:
        return "failed", f"The agent exited {ending.exit_code}."
    if symptoms:
        return "failed", f"The agent exited 0, but showed {symptoms[0].kind}."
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
        return "inconclusive", _NO_FAULT
    if ruling:
        return "passed", "The agent exited 0 with the right answer."
    return "passed", UNCHECKED
