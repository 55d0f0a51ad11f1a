"""The trials of `run --trials` so far: their statistics, and the verdict that those support."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean
from typing import Any

from agentic_chaos.contracts.results import ContractResult
from agentic_chaos.export.schema import Effort, FaultRate, Repeats, Verdict
from agentic_chaos.support.text import counted
from agentic_chaos.trials.real_run import NO_FAULT_HINT
from agentic_chaos.trials.repeating import RepeatResult
from agentic_chaos.trials.statistics import pass_k, trials_to_settle, wilson_interval
from agentic_chaos.trials.transcript import Messages

_KS = (1, 2, 5, 10)
_MAX_STORIES = 200
_ALLOW = "If that is safe, add --allow-writes GLOB; if it changes nothing, --read-only GLOB."


class Tally:
    def __init__(self, asked: int, min_pass_rate: float | None, max_cost_usd: float | None) -> None:
        self.asked = asked
        self.clean: RepeatResult | None = None
        self.shown: RepeatResult | None = None
        """The one run whose report is kept: the first that failed, or else the last."""
        self.halted: str | None = None
        """Why no more trials may run."""
        self.interrupted = False
        self._results: list[RepeatResult] = []
        self._messages: Messages = {}
        self._stories = 0
        self._threshold = min_pass_rate
        self._cost_limit = max_cost_usd or math.inf
        self._cost = 0.0

    def add(self, result: RepeatResult) -> None:
        if result.summary.number:
            self._stories += result.summary.story is not None
            if self._stories > _MAX_STORIES:
                result.summary.story, result.summary.findings = None, []
            else:
                self._messages |= result.messages
            self._results.append(result._replace(report=None, messages={}))
        else:
            self.clean = result
        self.shown = max(self.shown or result, result, key=_interest)
        self._cost += result.cost_usd
        self.halted = self.halted or _obstacle(result)
        if self._cost >= self._cost_limit and len(self._results) < self.asked:
            self.halted = self.halted or f"The runs cost ${self._cost:.4g}, past --max-cost-usd."

    @property
    def results(self) -> list[RepeatResult]:
        return sorted(self._results, key=lambda each: each.summary.number)

    def statistics(self) -> Repeats:
        results = self.results
        counts = Counter(each.summary.outcome for each in results)
        judged = counts["passed"] + counts["failed"]
        baseline, extra = self._efforts()
        found = Repeats(
            **_rate(results),
            asked=self.asked,
            ran=len(results),
            interrupted=self.interrupted,
            failed=counts["failed"],
            inconclusive=counts["inconclusive"],
            unfaulted=counts["unfaulted"],
            pass_k={str(k): pass_k(counts["passed"], judged, k) for k in _KS if k <= judged},
            min_pass_rate=self._threshold,
            shown=self.shown.summary.number if self.shown else None,
            by_fault=self._by_fault(),
            baseline=baseline,
            extra=extra,
            each=[each.summary for each in results],
            messages=self._messages,
        )
        if found.pass_rate is not None and self._threshold is not None and not _gate(found):
            # With as many unfaulted trials among them as so far.
            needed = trials_to_settle(found.pass_rate, self._threshold)
            found.trials_needed = needed and math.ceil(needed * len(results) / judged)
        return found

    def contracts(self) -> list[ContractResult]:
        """Each contract over all trials. One that had its occasion in only some has still held."""
        called = (each.contracts for each in self.results if each.summary.calls)
        return [_over_trials(results) for results in zip(*called, strict=True)]

    def verdict(self, found: Repeats) -> tuple[Verdict, str]:
        threshold, judged = self._threshold, counted(found.trials, "trial")
        if threshold is None and found.failed:
            return "failed", f"{found.failed:,} of {judged} failed."
        if _gate(found) == "failed":
            return "failed", f"The pass rate, {found.told}, is below --min-pass-rate {threshold:g}."
        if doubt := self._doubt(found):
            return "inconclusive", doubt
        if not (found.trials and any(each.faults for each in self._results)):
            return "inconclusive", f"No fault fired in any trial. {NO_FAULT_HINT}"
        if threshold is None:
            return "passed", f"No failure in {judged} with a fault."
        if _gate(found):
            return "passed", f"The pass rate, {found.told}, meets --min-pass-rate {threshold:g}."
        needed = found.trials_needed
        remedy = f"about {counted(needed, 'trial')}" if needed else "no practical number of trials"
        return "inconclusive", (
            f"The interval is too wide to settle --min-pass-rate {threshold:g}. "
            f"At this pass rate, {remedy} would."
        )

    def _by_fault(self) -> list[FaultRate]:
        """The worst first. A trial counts under each fault that fired in it."""
        rates = (
            FaultRate(fault=name, **_rate([each for each in self._results if name in each.faults]))
            for name in {name for each in self._results for name in each.faults}
        )
        judged = (rate for rate in rates if rate.trials)
        return sorted(judged, key=lambda rate: (rate.pass_rate, -rate.trials, rate.fault))

    def _efforts(self) -> tuple[Effort | None, Effort | None]:
        """The clean run's, and what recovery adds. Giving up is cheap, so only passes count."""
        if self.clean is None or self.clean.summary.outcome != "unfaulted":
            return None, None
        clean = {name: getattr(self.clean.summary, name) for name in Effort.model_fields}
        passed = [each.summary for each in self._results if each.summary.outcome == "passed"]
        if not passed:
            return Effort(**clean), None
        means = {name: fmean(getattr(each, name) for each in passed) for name in clean}
        return Effort(**clean), Effort(**{n: round(means[n] - clean[n], 3) for n in clean})

    def _doubt(self, found: Repeats) -> str | None:
        if self.halted:
            return self.halted
        if self.interrupted:
            return f"Interrupted after {found.ran:,} of {counted(self.asked, 'trial')}."
        if found.inconclusive:
            return f"{counted(found.inconclusive, 'trial')} could not be judged."
        unshown = [each.contract for each in self.contracts() if each.status == "inconclusive"]
        return f"No trial could show that {unshown[0]} holds." if unshown else None


def _rate(results: Sequence[RepeatResult]) -> dict[str, Any]:
    counts = Counter(each.summary.outcome for each in results)
    passed, trials = counts["passed"], counts["passed"] + counts["failed"]
    share = passed / trials if trials else None
    interval = None if share is None else wilson_interval(share, trials)
    return {"passed": passed, "trials": trials, "pass_rate": share, "interval": interval}


def _gate(found: Repeats) -> Verdict | None:
    """None unless the interval lies on one side of `--min-pass-rate`."""
    if found.interval is None or found.min_pass_rate is None:
        return None
    low, high = found.interval
    return (
        "passed" if low >= found.min_pass_rate else "failed" if high < found.min_pass_rate else None
    )


def _interest(result: RepeatResult) -> tuple[bool, int]:
    number = result.summary.number
    failed = result.summary.outcome == "failed" and number > 0
    return failed, -number if failed else number


def _obstacle(result: RepeatResult) -> str | None:
    write, number = result.unallowed_write, result.summary.number
    if write and not number:
        return f"The first run wrote ({write}), and every trial would do so again. {_ALLOW}"
    if write:
        return f"Trial {number} tried a write ({write}), which was not sent. {_ALLOW}"
    if result.uncontained or result.summary.calls:
        return result.uncontained or None
    said = f" It said: {result.last_error_line}" if result.last_error_line else ""
    if number:
        return f"Trial {number} made no call, though the clean run did. Try --jobs 1.{said}"
    exited = "No call was seen. " if result.exit_code else ""
    return f"{exited}{result.summary.reason}{said}"


def _over_trials(results: Sequence[ContractResult]) -> ContractResult:
    counts = Counter(each.status for each in results)
    telling = min(results, key=lambda each: ("failed", "passed", "inconclusive").index(each.status))
    said = ", ".join(f"{status} in {count:,}" for status, count in sorted(counts.items()))
    message = said if telling.passed else f"{said}; {telling.message}"
    return replace(telling, message=message, observed={"trials": dict(counts)})
