"""The trials of `run --trials` so far: their statistics, and the verdict that those support."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

from agentic_chaos.support.text import counted
from agentic_chaos.trials.repeating import Effort, Outcome
from agentic_chaos.trials.single import NO_CALL_HINT, NO_FAULT_HINT
from agentic_chaos.trials.statistics import pass_k, trials_to_settle, wilson_interval

if TYPE_CHECKING:
    from agentic_chaos.contracts.results import ContractResult

VERDICTS = ("passed", "failed", "inconclusive", "unfaulted")
_KS = (1, 2, 5, 10)
_ALLOW = "If that is safe, add --allow-writes GLOB; if it changes nothing, --read-only GLOB."


class Rate(NamedTuple):
    passed: int
    trials: int

    @classmethod
    def of(cls, outcomes: Sequence[Outcome]) -> "Rate | None":
        counts = Counter(each.verdict for each in outcomes)
        judged = counts["passed"] + counts["failed"]
        return cls(counts["passed"], judged) if judged else None

    @property
    def share(self) -> float:
        return self.passed / self.trials

    @property
    def interval(self) -> tuple[float, float]:
        return wilson_interval(self.share, self.trials)

    def pass_k(self) -> dict[int, float]:
        return {k: pass_k(*self, k) for k in _KS if k <= self.trials}

    def __str__(self) -> str:
        return f"{self.share:.1%} (95% interval {self.interval[0]:.1%} to {self.interval[1]:.1%})"


class Tally:
    def __init__(self, asked: int, min_pass_rate: float | None, max_cost_usd: float | None) -> None:
        self.asked = asked
        self.clean: Outcome | None = None
        self.shown: Outcome | None = None
        """The one run whose report is kept: the first that failed, or else the last."""
        self.halted: str | None = None
        """Why no more trials may run."""
        self.interrupted = False
        self._outcomes: list[Outcome] = []
        self._threshold = min_pass_rate
        self._cost_limit = max_cost_usd or math.inf
        self._cost = 0.0

    def add(self, outcome: Outcome) -> None:
        if outcome.number:
            self._outcomes.append(outcome._replace(report=None))
        else:
            self.clean = outcome
        self.shown = max(self.shown or outcome, outcome, key=_interest)
        self._cost += outcome.cost_usd
        self.halted = self.halted or _obstacle(outcome)
        if self._cost >= self._cost_limit and len(self._outcomes) < self.asked:
            self.halted = self.halted or f"The runs cost ${self._cost:.4g}, past --max-cost-usd."

    @property
    def outcomes(self) -> list[Outcome]:
        return sorted(self._outcomes, key=lambda each: each.number)

    @property
    def counts(self) -> dict[str, int]:
        found = Counter(each.verdict for each in self._outcomes)
        return {verdict: found[verdict] for verdict in VERDICTS}

    @property
    def rate(self) -> Rate | None:
        return Rate.of(self._outcomes)

    def by_fault(self) -> dict[str, Rate]:
        """The worst first. A trial counts under each fault that fired in it."""
        hit: dict[str, list[Outcome]] = {}
        for outcome in self._outcomes:
            for name in outcome.schedule.fault_names:
                hit.setdefault(name, []).append(outcome)
        rates = [(name, rate) for name in hit if (rate := Rate.of(hit[name]))]
        return dict(sorted(rates, key=lambda pair: (pair[1].share, -pair[1].trials, pair[0])))

    @property
    def baseline(self) -> Effort | None:
        return self.clean.effort if self.clean and self.clean.verdict == "unfaulted" else None

    def extra(self) -> Effort | None:
        """What recovery costs. Failed trials are left out: giving up early is cheap."""
        efforts = [each.effort for each in self._outcomes if each.verdict == "passed"]
        if not efforts or self.baseline is None:
            return None
        columns = zip(self.baseline, *efforts, strict=True)
        return Effort(*(round(sum(rest) / len(rest) - clean, 3) for clean, *rest in columns))

    def contracts(self) -> "list[ContractResult]":
        """Each contract over all trials. One that had its occasion in only some has still held."""
        outcomes = [each for each in self.outcomes if each.effort.calls]
        columns = zip(*(each.contracts for each in outcomes), strict=True)
        return [_over_trials(results) for results in columns]

    def trials_needed(self) -> int | None:
        """For the interval to settle `min_pass_rate`, with as many unfaulted trials as so far."""
        rate = self.rate
        if rate is None or self._threshold is None or self._gate(rate) != "inconclusive":
            return None
        needed = trials_to_settle(rate.share, self._threshold)
        return needed and math.ceil(needed * len(self._outcomes) / rate.trials)

    def verdict(self) -> tuple[str, str]:
        rate, counts, threshold = self.rate, self.counts, self._threshold
        if rate and threshold is None and counts["failed"]:
            return "failed", f"{counts['failed']:,} of {counted(rate.trials, 'trial')} failed."
        if rate and threshold is not None and self._gate(rate) == "failed":
            return "failed", f"The pass rate, {rate}, is below --min-pass-rate {threshold:g}."
        if doubt := self._doubt():
            return "inconclusive", doubt
        if rate is None or not any(each.schedule.strikes for each in self._outcomes):
            return "inconclusive", f"No fault fired in any trial. {NO_FAULT_HINT}"
        if threshold is None:
            return "passed", f"No failure in {counted(rate.trials, 'trial')} with a fault."
        if self._gate(rate) == "passed":
            return "passed", f"The pass rate, {rate}, meets --min-pass-rate {threshold:g}."
        needed = self.trials_needed()
        remedy = f"about {counted(needed, 'trial')}" if needed else "no practical number of trials"
        return "inconclusive", (
            f"The interval is too wide to settle --min-pass-rate {threshold:g}. "
            f"At this pass rate, {remedy} would."
        )

    def as_json(self) -> dict[str, Any]:
        rate, baseline, extra = self.rate, self.baseline, self.extra()
        return {
            "asked": self.asked,
            "ran": len(self._outcomes),
            "interrupted": self.interrupted,
            **self.counts,
            "pass_rate": rate.share if rate else None,
            "interval": rate.interval if rate else None,
            "pass_k": {str(k): chance for k, chance in rate.pass_k().items()} if rate else {},
            "min_pass_rate": self._threshold,
            "trials_needed": self.trials_needed(),
            "shown": self.shown.number if self.shown else None,
            "by_fault": [
                {"fault": name, **of._asdict(), "pass_rate": of.share, "interval": of.interval}
                for name, of in self.by_fault().items()
            ],
            "baseline": baseline._asdict() if baseline else None,
            "extra": extra._asdict() if extra else None,
            "each": [
                {
                    "number": each.number,
                    "seed": each.seed,
                    "outcome": each.verdict,
                    "reason": each.reason,
                    "schedule": str(each.schedule),
                    **each.effort._asdict(),
                    "kinds": [symptom.kind for symptom in each.symptoms],
                }
                for each in self.outcomes
            ],
        }

    def _gate(self, rate: Rate) -> str:
        assert self._threshold is not None
        low, high = rate.interval
        if low >= self._threshold:
            return "passed"
        return "failed" if high < self._threshold else "inconclusive"

    def _doubt(self) -> str | None:
        if self.halted:
            return self.halted
        if self.interrupted:
            return f"Interrupted after {len(self._outcomes):,} of {counted(self.asked, 'trial')}."
        if unjudged := self.counts["inconclusive"]:
            return f"{counted(unjudged, 'trial')} could not be judged."
        unshown = [each.contract for each in self.contracts() if each.status == "inconclusive"]
        return f"No trial could show that {unshown[0]} holds." if unshown else None


def _interest(outcome: Outcome) -> tuple[bool, int]:
    failed = outcome.verdict == "failed" and outcome.number > 0
    return failed, -outcome.number if failed else outcome.number


def _obstacle(outcome: Outcome) -> str | None:
    write, number = outcome.unallowed_write, outcome.number
    if write and not number:
        return f"The first run wrote ({write}), and every trial would do so again. {_ALLOW}"
    if write:
        return f"Trial {number} tried a write ({write}), which was not sent. {_ALLOW}"
    if outcome.effort.calls:
        return None
    said = f" It said: {outcome.last_error_line}" if outcome.last_error_line else ""
    if number:
        return f"Trial {number} made no call, though the clean run did. Try --jobs 1.{said}"
    reason = "" if NO_CALL_HINT in outcome.reason else "No call was seen. "
    return f"{reason}{outcome.reason}{said}"


def _over_trials(results: "Sequence[ContractResult]") -> "ContractResult":
    counts = Counter(each.status for each in results)
    telling = min(results, key=lambda each: ("failed", "passed", "inconclusive").index(each.status))
    said = ", ".join(f"{status} in {count:,}" for status, count in sorted(counts.items()))
    message = said if telling.passed else f"{said}; {telling.message}"
    return replace(telling, message=message, observed={"trials": dict(counts)})
