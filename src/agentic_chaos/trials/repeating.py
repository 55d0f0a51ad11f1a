"""One trial of `run --trials`, as plain data. Local and cluster trials both run this."""

import random
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from copy import deepcopy
from typing import TYPE_CHECKING, NamedTuple

from agentic_chaos.chaos.attempt import read_reply
from agentic_chaos.chaos.fault_plan import FaultPlan
from agentic_chaos.chaos.schedule import Schedule
from agentic_chaos.process.agent import Agent, Mode
from agentic_chaos.process.launcher import Launcher
from agentic_chaos.support.errors import UsageError
from agentic_chaos.support.text import excerpt
from agentic_chaos.trials.findings import Symptom
from agentic_chaos.trials.single import RunResult, RunSettings, run_once

if TYPE_CHECKING:
    from agentic_chaos.contracts.base import Contract
    from agentic_chaos.contracts.results import ContractResult
    from agentic_chaos.models.report import ChaosReport

_MAX_REASON_CHARACTERS = 300
_MIN_SLACK_SECONDS = 5.0
# An agent may fail now and then by itself, and that is no fault of a worker's.
_CLEAN_RUN_TRIES = 3


class Effort(NamedTuple):
    seconds: float
    """From the first call to the last, so that forks and fresh starts compare."""
    calls: float
    tokens: float


class Outcome(NamedTuple):
    """Redacted."""

    number: int
    """From 1. The clean run is 0."""
    seed: int
    verdict: str
    """As for one run, or "unfaulted": no fault fired and nothing failed."""
    reason: str
    schedule: Schedule
    symptoms: list[Symptom]
    effort: Effort
    cost_usd: float
    """Priced only under a cost limit."""
    contracts: "list[ContractResult]"
    remarks: list[str]
    unallowed_write: str | None
    last_error_line: str
    report: "ChaosReport | None"


class Experiment(NamedTuple):
    """All that a trial depends on, apart from the agent and its number."""

    plan: FaultPlan
    settings: RunSettings
    seeds_faults: bool = False
    """The seed also decides the faults' own choices, as it does for a profile."""
    contracts: "Sequence[Contract]" = ()
    baseline: "ChaosReport | None" = None
    reports: bool = False
    """Contracts need them too."""
    fork: bool = True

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

    def __init__(self, launcher: Launcher, experiment: Experiment) -> None:
        self.experiment = experiment
        self._launcher = launcher
        self._clean_seconds = 0.0
        self._fork = False
        self._clean: RunResult | None = None

    def clean_run(self, *, may_write: bool) -> Outcome:
        experiment = self.experiment
        settings = experiment.settings._replace(sealed=not may_write)
        plan = FaultPlan([], None, experiment.plan.seed, "no faults")
        self._clean = run_once(self._launcher, Mode(profile=experiment.fork), plan, settings)
        self._clean_seconds = self._clean.ending.seconds
        outcome = self._outcome(0, self._clean, contracts=())
        if experiment.baseline is None and experiment.contracts and outcome.verdict == "unfaulted":
            self.experiment = experiment._replace(baseline=outcome.report)
        return outcome

    def warm(self) -> None:
        if self.experiment.fork and self._clean:
            self._fork = self._launcher.warm(self._clean.ending) is None

    def run(self, number: int, on_idle: Callable[[], None] = lambda: None) -> Outcome:
        experiment = self.experiment
        patience = experiment.settings.deadline + 3 * self._clean_seconds + _MIN_SLACK_SECONDS
        settings = experiment.settings._replace(sealed=True, patience=patience)
        plan, mode = experiment.plan_for(number), Mode(fork=self._fork)
        result = run_once(self._launcher, mode, plan, settings, lambda _: on_idle())
        if result.ending.forked and not result.attempts:  # It cannot start as a fork.
            self._fork = False
            return self.run(number, on_idle)
        return self._outcome(number, result, experiment.contracts)

    def _outcome(self, number: int, result: RunResult, contracts: "Sequence[Contract]") -> Outcome:
        experiment, redactor = self.experiment, self._launcher.redactor
        report = result.report() if experiment.reports else None
        held = [each.check(report, baseline=experiment.baseline) for each in contracts if report]
        result = result.held_to(held)
        verdict = result.verdict
        if not result.attempts:  # Nothing of ours touched it, so it says nothing about faults.
            verdict = "inconclusive"
        elif result.unfaulted:
            verdict = "unfaulted"
        breaker = experiment.settings.breaker
        last_lines = result.ending.stderr.strip().splitlines()[-1:]
        return Outcome(
            number,
            result.seed,
            verdict,
            excerpt(result.reason, _MAX_REASON_CHARACTERS),
            result.schedule,
            result.symptoms,
            _effort(result),
            result.session.safety.cost if breaker and breaker.max_cost_usd else 0.0,
            held,
            result.remarks,
            result.unallowed_write,
            excerpt(redactor.text("".join(last_lines)), _MAX_REASON_CHARACTERS),
            report,
        )


class RemoteRepeater(NamedTuple):
    """Sets a worker up. It must do as well with no fault as the coordinator did."""

    experiment: Experiment
    must_pass: bool

    @contextmanager
    def open(
        self, agent: Agent, _coordinator: object
    ) -> Iterator[Callable[[int, Callable[[], None]], Outcome]]:
        with Launcher(agent) as launcher:
            repeater = Repeater(launcher, self.experiment)
            for _ in range(_CLEAN_RUN_TRIES):
                clean = repeater.clean_run(may_write=False)
                if clean.verdict == "unfaulted" or (clean.effort.calls and not self.must_pass):
                    break
            else:
                raise UsageError(
                    f"A run with no fault fails. {clean.reason} {clean.last_error_line}"
                )
            repeater.warm()
            yield repeater.run


def _effort(result: RunResult) -> Effort:
    attempts = result.attempts
    replies = (read_reply(each.call, each.served) for each in attempts if each.sent)
    tokens = sum(sum(reply.usage) for reply in replies if reply and reply.usage)
    ends = [result.ending.seconds if each.ended is None else each.ended for each in attempts]
    seconds = max(ends) - attempts[0].started if attempts else 0.0
    return Effort(round(seconds, 3), len(attempts), tokens)
