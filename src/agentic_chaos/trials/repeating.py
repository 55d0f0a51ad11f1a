"""One trial of `run --trials`, as plain data. Local and cluster trials both run this."""

import random
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from copy import deepcopy
from typing import NamedTuple

from agentic_chaos.chaos.attempt import read_reply
from agentic_chaos.chaos.fault_plan import FaultPlan
from agentic_chaos.contracts.base import Contract
from agentic_chaos.contracts.results import ContractResult
from agentic_chaos.export.schema import Finding, Repeat, Story
from agentic_chaos.models.report import ChaosReport
from agentic_chaos.process.agent import Agent, Mode
from agentic_chaos.process.launcher import Launcher
from agentic_chaos.support.errors import UsageError
from agentic_chaos.support.text import excerpt
from agentic_chaos.trials.effects import uncontained, work_of
from agentic_chaos.trials.real_run import RunResult, run_once
from agentic_chaos.trials.runner import Finished, TrialRunner
from agentic_chaos.trials.settings import Settings
from agentic_chaos.trials.timeline import story_of
from agentic_chaos.trials.transcript import Messages, Transcriber
from agentic_chaos.trials.workload import Workload
from agentic_chaos.verdict.judge import Symptom
from agentic_chaos.verdict.rule import Severity

_MAX_REASON_CHARACTERS = 300
# An agent may fail now and then by itself, and that is no fault of a worker's.
_CLEAN_RUN_TRIES = 3


class RepeatResult(NamedTuple):
    """One trial's result, with secrets removed."""

    summary: Repeat
    faults: list[str]
    symptoms: list[Symptom]
    cost_usd: float
    """Priced only under a cost limit."""
    contracts: list[ContractResult]
    remarks: list[str]
    unallowed_write: str | None
    uncontained: str
    """What to say of the work that it did, or tried, which every trial would repeat."""
    exit_code: int
    last_error_line: str
    report: ChaosReport | None
    messages: Messages
    """Those that the summary's story names."""


class Experiment(NamedTuple):
    """All that a run depends on, apart from the agent and its number."""

    plan: FaultPlan
    settings: Settings
    fail_on: Severity
    name: str
    seeds_faults: bool = False
    """The seed also decides the faults' own choices, as it does for a profile."""
    contracts: Sequence[Contract] = ()
    baseline: ChaosReport | None = None
    reports: bool = False
    """Whether each run makes one. Contracts need that too."""
    stdin: bytes | None = None
    """What the first clean run was given."""

    def plan_for(self, number: int) -> FaultPlan:
        """The plan that a single run would have, given this trial's seed as `--seed`."""
        seed = random.Random(f"{self.plan.seed} {number}").getrandbits(32)
        plan = deepcopy(self.plan)._replace(seed=seed)
        if self.seeds_faults:
            for fault in plan.faults:
                fault.rng.seed(seed)
        return plan


class Repeater:
    """Thread-safe once `clean_run` has returned.

    Trials send no write that `allow_writes` does not cover, so any may safely be run twice.
    """

    def __init__(self, workload: Workload, experiment: Experiment) -> None:
        self.experiment = experiment
        self._runner = TrialRunner(workload, experiment.settings)
        self._fork = not experiment.settings.no_fork

    def clean_run(self, *, may_write: bool) -> RepeatResult:
        experiment = self.experiment
        plan = FaultPlan(seed=experiment.plan.seed, breaker=experiment.plan.breaker)
        mode = Mode(sandbox="real" if may_write else "trial", profile=self._fork)
        mode = mode._replace(warms=self._fork, stdin=experiment.stdin)
        result = run_once(self._runner, plan, mode, experiment.fail_on, sealed=not may_write)
        self._clean = result.finished
        self.experiment = experiment = experiment._replace(stdin=self._clean.ending.stdin)
        clean = self._summed_up(0, result, contracts=())
        if experiment.baseline is None and experiment.contracts and result.outcome == "unfaulted":
            self.experiment = experiment._replace(baseline=clean.report)
        return clean

    def warm(self) -> None:
        self._runner.usual = self._clean.usual
        self._fork = self._fork and self._runner.workload.warm(self._clean.ending) is None

    def run(self, number: int, on_idle: Callable[[], None] = lambda: None) -> RepeatResult:
        experiment = self.experiment
        plan = experiment.plan_for(number)
        mode = Mode(sandbox="trial", fork=self._fork, stdin=experiment.stdin)
        result = run_once(
            self._runner, plan, mode, experiment.fail_on, sealed=True, on_idle=on_idle
        )
        if result.finished.ending.forked and not result.finished.attempts:
            self._fork = False  # It cannot start as a fork.
            return self.run(number, on_idle)
        return self._summed_up(number, result, experiment.contracts)

    def _summed_up(
        self, number: int, result: RunResult, contracts: Sequence[Contract]
    ) -> RepeatResult:
        experiment, (trace, attempts, ending, session, *_) = self.experiment, result.finished
        report = result.report(experiment.name) if experiment.reports else None
        held = [each.check(report, baseline=experiment.baseline) for each in contracts if report]
        result = result.held_to(held)
        replies = (read_reply(each.call, each.served) for each in attempts if each.sent)
        ends = [ending.seconds if each.ended is None else each.ended for each in attempts]
        summary = Repeat(
            number=number,
            seed=result.seed,
            # With no call, nothing of ours touched it, so it says nothing about faults.
            outcome=result.outcome if attempts else "inconclusive",
            reason=excerpt(result.reason, _MAX_REASON_CHARACTERS),
            schedule=str(result.schedule),
            seconds=round(max(ends) - attempts[0].started, 3) if attempts else 0.0,
            calls=len(attempts),
            tokens=sum(reply.usage.total_tokens for reply in replies if reply and reply.usage),
            kinds=[symptom.kind for symptom in result.symptoms],
        )
        messages: Messages = {}
        if report and report.run and summary.outcome in ("failed", "inconclusive"):
            transcriber = Transcriber(session.redactor)
            story, messages = story_of(result.finished, result.symptoms, transcriber)
            summary.story = Story(**story)
            summary.findings = list(map(Finding.model_validate, report.run["findings"]))
        last_line = "".join(trace.stderr.strip().splitlines()[-1:])
        return RepeatResult(
            summary,
            result.schedule.fault_names,
            result.symptoms,
            session.safety.cost if session.safety.limits.max_cost_usd else 0.0,
            held,
            result.remarks,
            result.unallowed_write,
            self._uncontained(result.finished),
            trace.exit_code,
            excerpt(session.redactor.text(last_line), _MAX_REASON_CHARACTERS),
            report,
            messages,
        )

    def _uncontained(self, finished: Finished) -> str:
        workload = self._runner.workload
        effects = [*work_of(finished), *workload.unseen()]
        if not effects or self.experiment.settings.allow_effects:
            return ""
        return workload.redactor.text(uncontained(effects, workload.sandbox))


class RemoteRepeater(NamedTuple):
    """Sets a worker up. It must do as well with no fault as the coordinator did."""

    experiment: Experiment
    must_pass: bool
    earlier_files: str | None

    @contextmanager
    def open(
        self, agent: Agent, _coordinator: object
    ) -> Iterator[Callable[[int, Callable[[], None]], RepeatResult]]:
        with Launcher(agent) as launcher:
            if self.earlier_files:
                launcher.sandbox.start_from(self.earlier_files)
            repeater = Repeater(launcher, self.experiment)
            for _ in range(_CLEAN_RUN_TRIES):
                clean = repeater.clean_run(may_write=False)
                summary = clean.summary
                if summary.outcome == "unfaulted" or (summary.calls and not self.must_pass):
                    break
            else:
                raise UsageError(
                    f"A run with no fault fails. {summary.reason} {clean.last_error_line}"
                )
            repeater.warm()
            yield repeater.run
