"""Contracts on how often failed calls are tried again."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import TYPE_CHECKING, NamedTuple

from agentic_chaos.contracts.base import EvidenceContract, Inconclusive
from agentic_chaos.contracts.evidence import Record, step_of, traced_call, whole_log
from agentic_chaos.contracts.results import ContractResult
from agentic_chaos.support import checks
from agentic_chaos.support.times import parse_time
from agentic_chaos.verdict.retries import predecessors

if TYPE_CHECKING:
    from agentic_chaos.models.report import ChaosReport


class Retry(NamedTuple):
    step: str
    streak: int  # 1 for the first retry after a failure
    call: Record


def find_retries(records: Sequence[Record]) -> Iterator[Retry]:
    calls = [traced_call(record, index) for index, record in enumerate(records)]
    streaks: dict[int, int] = {}
    for index, before in sorted(predecessors(calls).items()):
        streaks[index] = streaks.get(before.index, 0) + 1
        yield Retry(step_of(records[index]) or calls[index].label, streaks[index], records[index])


class MaxRetries(EvidenceContract):
    """No step is retried more than n times in a row."""

    name = "max_retries"

    def __init__(self, n: int, *, step: str | None = None) -> None:
        self.n = checks.count("n", n)
        self.step = step

    def judge(self, report: ChaosReport, baseline: ChaosReport | None) -> ContractResult:
        calls = whole_log(report)
        longest: dict[str, int] = {}
        for retry in find_retries(calls):
            if self._covers(retry.call):
                longest[retry.step] = max(retry.streak, longest.get(retry.step, 0))
        worst, most = max(longest.items(), key=lambda item: item[1], default=(self.step, 0))
        unnamed = sum(step_of(call) is None for call in calls)
        if most:
            message = f"step '{worst}' was retried {most} times in a row (limit {self.n})"
        elif self.step is None:
            message = f"no step was retried (limit {self.n})"
        else:
            never = "retried" if any(map(self._covers, calls)) else "called"
            message = f"step '{self.step}' was never {never} (limit {self.n})"
        if unnamed:
            message += f"; {unnamed} unnamed call(s) cannot be counted as retries"
        return self.result(
            "passed" if most <= self.n else "failed",
            message,
            max_retries=most,
            step=worst,
            retries_by_step=longest,
            unnamed_calls=unnamed,
        )

    def _covers(self, call: Record) -> bool:
        return self.step is None or self.step in (call.get("step_name"), call.get("step_id"))


class NoRetryStorm(EvidenceContract):
    """Retries, across all steps, stay under a limit in every sliding window."""

    name = "no_retry_storm"

    def __init__(self, max_retries_per_window: int, *, window_seconds: float = 60.0) -> None:
        self.max_retries_per_window = checks.count("max_retries_per_window", max_retries_per_window)
        self.window_seconds = float(checks.amount("window_seconds", window_seconds, positive=True))

    def judge(self, report: ChaosReport, baseline: ChaosReport | None) -> ContractResult:
        retries = list(find_retries(whole_log(report)))
        peak = _peak(sorted(map(_start_of, retries)), self.window_seconds)
        return self.result(
            "passed" if peak <= self.max_retries_per_window else "failed",
            f"{peak} retries within {self.window_seconds:g}s (limit {self.max_retries_per_window})",
            total_retries=len(retries),
            peak_in_window=peak,
            steps=sorted({retry.step for retry in retries}),
        )


def _start_of(retry: Retry) -> datetime:
    started = parse_time(retry.call.get("started_at"))
    if started is None:
        raise Inconclusive(f"a retry of step '{retry.step}' has no started_at time")
    return started


def _peak(times: list[datetime], window_seconds: float) -> int:
    peak = oldest = 0
    for newest, time in enumerate(times):
        while (time - times[oldest]).total_seconds() > window_seconds:
            oldest += 1
        peak = max(peak, newest - oldest + 1)
    return peak
