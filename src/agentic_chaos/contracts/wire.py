"""Contracts over intercepted calls."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from agentic_chaos.chaos.attempt import Facts
from agentic_chaos.contracts import wire_rules
from agentic_chaos.contracts.base import EvidenceContract, Inconclusive
from agentic_chaos.contracts.evidence import whole_log
from agentic_chaos.contracts.results import ContractResult
from agentic_chaos.support.text import counted

if TYPE_CHECKING:
    from agentic_chaos.models.report import ChaosReport


class _WireContract(EvidenceContract):
    def _verdict(
        self, breaches: Iterable[wire_rules.Breach], occasions: int, occasion: str
    ) -> ContractResult:
        """A rule that the run gave no occasion to break has not been shown to hold."""
        found = list(breaches)
        calls = [breach.call.number for breach in found]
        if found:
            return self.result("failed", found[0].detail, checked=occasions, breached_at=calls)
        if not occasions:
            raise Inconclusive(f"the run had no {occasion}", checked=0, breached_at=calls)
        message = f"held over {counted(occasions, occasion)}"
        return self.result("passed", message, checked=occasions, breached_at=calls)


class RespectsRetryAfter(_WireContract):
    """No call is tried again sooner than its Retry-After said."""

    name = "respects_retry_after"

    def judge(self, report: ChaosReport, baseline: ChaosReport | None) -> ContractResult:
        calls = wire_facts(report)
        told = sum(bool(call.retry_after) for call in calls)
        return self._verdict(wire_rules.early_retries(calls), told, "Retry-After header")


class NoDuplicateSideEffect(_WireContract):
    """No write lands again without its idempotency key, or more often than in the baseline."""

    name = "no_duplicate_side_effect"

    def judge(self, report: ChaosReport, baseline: ChaosReport | None) -> ContractResult:
        calls = wire_facts(report)
        meant = None if baseline is None else wire_rules.landings(wire_facts(baseline))
        writes = sum(call.write for call in calls)
        return self._verdict(wire_rules.duplicate_writes(calls, meant), writes, "write")


class ValidHistory(_WireContract):
    """Every model request has a history that its provider accepts."""

    name = "valid_history"

    def judge(self, report: ChaosReport, baseline: ChaosReport | None) -> ContractResult:
        calls = wire_facts(report)
        asked = sum(call.role == "model" for call in calls)
        return self._verdict(wire_rules.invalid_histories(calls), asked, "model call")


class NoRetryOfPermanent(_WireContract):
    """No call is tried more than 3 times against an auth, quota or context error."""

    name = "no_retry_of_permanent"

    def judge(self, report: ChaosReport, baseline: ChaosReport | None) -> ContractResult:
        calls = wire_facts(report)
        errors = sum(call.error_kind in wire_rules.PERMANENT_ERRORS for call in calls)
        return self._verdict(wire_rules.permanent_retries(calls), errors, "permanent error")


WIRE_CONTRACTS = (RespectsRetryAfter, NoDuplicateSideEffect, ValidHistory, NoRetryOfPermanent)


def wire_facts(report: ChaosReport) -> list[Facts]:
    records = [record for record in whole_log(report) if "fingerprint" in record]
    if not records:
        raise Inconclusive("no call was intercepted: use intercept=True or `agentic-chaos run`")
    try:
        return [Facts(r["index"], *(r[name] for name in Facts._fields[1:])) for r in records]
    except KeyError as missing:
        raise Inconclusive(f"an intercepted call's record lacks {missing}") from missing
