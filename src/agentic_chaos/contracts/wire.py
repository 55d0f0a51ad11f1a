"""Contracts over intercepted calls. Each is one of the judge's rules, on the report's trace."""

from __future__ import annotations

from abc import abstractmethod
from typing import TYPE_CHECKING, ClassVar

from agentic_chaos.contracts.base import EvidenceContract, Inconclusive
from agentic_chaos.contracts.evidence import intercepted_calls, whole_log
from agentic_chaos.contracts.results import ContractResult
from agentic_chaos.support.text import counted
from agentic_chaos.verdict.baseline import Baseline
from agentic_chaos.verdict.evidence import Evidence
from agentic_chaos.verdict.rule import Rule
from agentic_chaos.verdict.rules.duplicate_side_effect import duplicate_side_effect
from agentic_chaos.verdict.rules.ignored_retry_after import ignored_retry_after
from agentic_chaos.verdict.rules.invalid_history import invalid_history
from agentic_chaos.verdict.rules.retried_permanent import PERMANENT_ERRORS, retried_permanent
from agentic_chaos.verdict.trace import Trace, TracedCall

if TYPE_CHECKING:
    from agentic_chaos.models.report import ChaosReport


class _WireContract(EvidenceContract):
    rule: ClassVar[Rule]
    occasion: ClassVar[str]
    """What a run needs for the rule to be put to the test."""
    compares: ClassVar[bool] = False

    @abstractmethod
    def is_occasion(self, call: TracedCall) -> bool: ...

    def judge(self, report: ChaosReport, baseline: ChaosReport | None) -> ContractResult:
        trace = _trace_of(report)
        clean = Baseline([_trace_of(baseline)]) if baseline and self.compares else None
        found = list(self.rule.find(Evidence(trace, clean)))
        checked = sum(map(self.is_occasion, trace.calls))
        observed = {"checked": checked, "breached_at": [breach.call.index for breach in found]}
        if found:
            return self.result("failed", found[0].detail, **observed)
        if not checked:
            raise Inconclusive(f"the run had no {self.occasion}", **observed)
        return self.result("passed", f"held over {counted(checked, self.occasion)}", **observed)


class RespectsRetryAfter(_WireContract):
    """No call is tried again sooner than its Retry-After said."""

    name, rule, occasion = "respects_retry_after", ignored_retry_after, "Retry-After header"

    def is_occasion(self, call: TracedCall) -> bool:
        return bool(call.retry_after)


class NoDuplicateSideEffect(_WireContract):
    """No write lands again without its idempotency key, or more often than in the baseline."""

    name, rule, occasion = "no_duplicate_side_effect", duplicate_side_effect, "write"
    compares = True

    def is_occasion(self, call: TracedCall) -> bool:
        return call.write

    def judge(self, report: ChaosReport, baseline: ChaosReport | None) -> ContractResult:
        result = super().judge(report, baseline)
        if result.passed and any(call.get("fate") == "doubted" for call in report.calls):
            raise Inconclusive("a write may have been a repeat with other ids or wording")
        return result


class ValidHistory(_WireContract):
    """Every model request has a history that its provider accepts."""

    name, rule, occasion = "valid_history", invalid_history, "model call"

    def is_occasion(self, call: TracedCall) -> bool:
        return call.role == "model"


class NoRetryOfPermanent(_WireContract):
    """No call is tried more than 3 times against an auth, quota or context error."""

    name, rule, occasion = "no_retry_of_permanent", retried_permanent, "permanent error"

    def is_occasion(self, call: TracedCall) -> bool:
        return call.error_kind in PERMANENT_ERRORS


WIRE_CONTRACTS = (RespectsRetryAfter, NoDuplicateSideEffect, ValidHistory, NoRetryOfPermanent)


def _trace_of(report: ChaosReport) -> Trace:
    if calls := intercepted_calls(whole_log(report)):
        return Trace(calls)
    raise Inconclusive("no call was intercepted: use intercept=True or `agentic-chaos run`")
