"""One run of an agent against its real services, behind the write guard, and its verdict."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from agentic_chaos.chaos.attempt import Attempt
from agentic_chaos.chaos.fault_plan import FaultPlan
from agentic_chaos.chaos.guard import WriteGuard
from agentic_chaos.chaos.schedule import Position, Schedule
from agentic_chaos.contracts.results import ContractResult
from agentic_chaos.export import schema
from agentic_chaos.models.report import ChaosReport
from agentic_chaos.process.agent import Mode
from agentic_chaos.protocols.signature import signature
from agentic_chaos.trials import timeline
from agentic_chaos.trials.explanation import Explainer, as_finding
from agentic_chaos.trials.runner import Finished, TrialRunner
from agentic_chaos.trials.transcript import Transcriber
from agentic_chaos.verdict.judge import Judgement, Symptom, reaches
from agentic_chaos.verdict.outcome import Result
from agentic_chaos.verdict.retries import racing
from agentic_chaos.verdict.rule import Severity

NO_CALL_HINT = (
    "For an agent in neither Python nor Node, or one that runs Python with -I, -E or -S, add "
    "--upstream URL. Check --target and --ignore too."
)
NO_FAULT_HINT = (
    "Raise --probability, or aim --at a call with a fault that suits it (`agentic-chaos faults`)."
)


class RunResult(NamedTuple):
    """Its own text is redacted; that of `finished` is not."""

    outcome: schema.RunOutcome
    reason: str
    symptoms: list[Symptom]
    schedule: Schedule
    """The faults that fired. As `--at`, it repeats the run."""
    seed: int
    fail_on: Severity
    unallowed_write: str | None
    """The first that was sent or, in a sealed run, would have been."""
    remarks: list[str]
    finished: Finished

    @property
    def verdict(self) -> schema.Verdict:
        return "inconclusive" if self.outcome == "unfaulted" else self.outcome

    def held_to(self, contracts: Sequence[ContractResult]) -> "RunResult":
        """A broken contract fails a run that had not failed yet."""
        broken = next((each for each in contracts if each.status == "failed"), None)
        trace = self.finished.trace
        if broken is None or self.outcome == "failed" or trace.bug or trace.obstacle:
            return self
        reason = f"It broke {broken.contract}: {broken.message}"
        return self._replace(outcome="failed", reason=self.finished.session.redactor.text(reason))

    def report(self, name: str) -> ChaosReport:
        ending, session, error = self.finished.ending, self.finished.session, None
        if ending.crash:
            error = {
                "type": ending.crash.type,
                "message": session.redactor.text(ending.crash.message),
            }
        elif ending.exit_code:
            error = {"type": "SystemExit", "message": str(ending.exit_code)}
        rows = timeline.rows(self.finished)
        run = schema.Run(
            verdict=self.verdict,
            reason=self.reason,
            schedule=str(self.schedule),
            seed=self.seed,
            exit_code=ending.exit_code,
            seconds=round(ending.seconds, 3),
            fail_on=self.fail_on,
            findings=[as_finding(each) for each in self.symptoms],
            timeline=rows,
            messages=Transcriber(session.redactor).add_to(rows, self.finished.attempts),
        )
        fields: dict[str, Any] = {"unhandled_error": error, "run": run.as_json()}
        return session.to_report(name).model_copy(update=fields)


def run_once(
    runner: TrialRunner,
    plan: FaultPlan,
    mode: Mode,
    fail_on: Severity,
    *,
    sealed: bool = False,
    on_idle: Callable[[], None] = lambda: None,
    on_stall: Callable[[Attempt], None] = lambda attempt: None,
) -> RunResult:
    """A `sealed` run sends no write that `--allow-writes` does not cover, and ends at the first."""
    scope, redact, remarks = runner.settings.scope, runner.workload.redactor.text, list[str]()
    guard = WriteGuard(scope, remarks.append, sealed=sealed)
    mode = mode._replace(local_tools=plan.names_local_tools)
    finished = runner.run(plan, guard, mode, on_idle=on_idle, on_stall=on_stall)
    judgement = runner.judge(finished.trace)
    outcome, reason = _verdict(finished, judgement, fail_on)
    remarks += [f"Not covered: {text}" for text in finished.uncovered]
    if outcome == "passed" and finished.trace.check is None:
        remarks.append("The answer was not checked: add --expect or --check.")
    written = (each for each in guard.attempts if each.sent or each.fate == "not sent")
    unallowed = (each.call for each in written if each.call.write and not scope.allows(each.call))
    return RunResult(
        outcome,
        redact(reason),
        Explainer(runner.workload.redactor).explained(judgement.symptoms, finished),
        _schedule(finished),
        plan.seed,
        fail_on,
        next((redact(call.label) for call in unallowed), None),
        list(map(redact, remarks)),
        finished,
    )


def _schedule(finished: Finished) -> Schedule:
    """Calls that raced are named by what they ask, since their numbers may differ next time."""
    hit = [attempt for attempt in finished.attempts if attempt.fault]
    raced = bool(hit and racing(finished.trace.calls))
    seen: Counter[str] = Counter()
    strikes = []
    for attempt in finished.attempts:
        anchor = signature(attempt.call) if raced else ""
        if attempt.fault:
            strikes.append(Position(anchor, seen[anchor]).hit_by(attempt.fault.name))
        seen[anchor] += 1
    return Schedule(tuple(strikes))


def _verdict(
    finished: Finished, judgement: Judgement, fail_on: Severity
) -> tuple[schema.RunOutcome, str]:
    """A run is asked to do its task. Stopping on purpose is no finding, but it is no pass."""
    trace, session = finished.trace, finished.session
    failing = [each.kind for each in judgement.symptoms if reaches(each.severity, fail_on)]
    fired = any(call.fault for call in trace.calls)
    if session.safety.abort and not trace.bug:
        return "failed", f"Chaos aborted: {session.safety.abort['threshold']}."
    if trace.bug or (not failing and (trace.obstacle or (fired and judgement.doubt))):
        return "inconclusive", judgement.doubt
    if finished.ending.stopped:
        return "failed", "The agent was cut off."
    if crash := trace.crash:
        where = f" at {crash.stack[0]}" if crash.stack else ""
        return "failed", f"The agent crashed{where} with {crash.type}: {crash.message}"
    if trace.exit_code:
        return "failed", f"The agent exited {trace.exit_code}."
    if judgement.result is Result.STOPPED:
        return "failed", "The agent said that it gave up."
    if trace.check and not trace.check.right:
        blameless = "" if fired else " No fault fired, so it fails by itself."
        return "failed", f"The agent exited 0, but {trace.check.reason}.{blameless}"
    if failing:
        return "failed", f"The agent exited 0, but showed {failing[0]}."
    if not trace.calls:
        return "inconclusive", f"No call was seen. {NO_CALL_HINT}"
    if session.dry_run:
        return "inconclusive", "This was a dry run, so no fault fired."
    if not fired:
        return "unfaulted", f"No fault fired. {NO_FAULT_HINT}"
    if trace.check:
        return "passed", "The agent exited 0 with the right answer."
    return "passed", "The agent exited 0, and got the true reply to every call in the end."
