"""Contracts on how the run ended."""

from __future__ import annotations

from typing import TYPE_CHECKING

from agentic_chaos.contracts.base import EvidenceContract, Inconclusive
from agentic_chaos.contracts.evidence import Record, require, step_of, whole_log
from agentic_chaos.contracts.results import ContractResult
from agentic_chaos.support import checks
from agentic_chaos.support.times import as_utc

if TYPE_CHECKING:
    from agentic_chaos.models.report import ChaosReport


class CompletesWithin(EvidenceContract):
    """The run ends within a time limit."""

    name = "completes_within"

    def __init__(self, timeout_s: float) -> None:
        self.timeout_s = float(checks.amount("timeout_s", timeout_s, positive=True))

    def judge(self, report: ChaosReport, baseline: ChaosReport | None) -> ContractResult:
        if report.end_time is None:
            raise Inconclusive("the report has no end_time, so the run may never have ended")
        elapsed = (as_utc(report.end_time) - as_utc(report.start_time)).total_seconds()
        if elapsed < 0:
            raise Inconclusive("the report's end_time is before its start_time", elapsed_s=elapsed)
        within = elapsed <= self.timeout_s
        message = f"the run took {elapsed:.3f}s (limit {self.timeout_s:g}s)"
        return self.result("passed" if within else "failed", message, elapsed_s=elapsed)


class NoUnhandledError(EvidenceContract):
    """No exception escapes the code under test."""

    name = "no_unhandled_error"

    def judge(self, report: ChaosReport, baseline: ChaosReport | None) -> ContractResult:
        require(report, "unhandled_error")
        error = report.unhandled_error
        if not error:
            return self.result("passed", "no exception escaped", unhandled_error=None)
        message = f"unhandled {error.get('type')}: {_cause(error)}"
        return self.result("failed", message, unhandled_error=error)


class RecoveredAfterFailure(EvidenceContract):
    """A failure is injected, and the run survives it."""

    name = "recovered_after_failure"

    def __init__(self, *, require_step_success: bool = False) -> None:
        self.require_step_success = bool(require_step_success)

    def judge(self, report: ChaosReport, baseline: ChaosReport | None) -> ContractResult:
        failures = [event for event in report.chaos_events if event.get("outcome") == "errored"]
        seen = {"injected_failures": len(failures)}
        if not failures:
            raise Inconclusive("no failure was injected, so there was none to recover from", **seen)
        if error := report.unhandled_error:
            message = f"{error.get('type')} escaped the code under test: {_cause(error)}"
            return self.result("failed", message, **seen, unhandled_error=error)
        if report.aborted:
            threshold = (report.abort_reason or {}).get("threshold", "unknown limit")
            message = f"the circuit breaker aborted the run ({threshold})"
            return self.result("failed", message, **seen, abort_reason=report.abort_reason)
        require(report, "unhandled_error", **seen)
        if self.require_step_success and (steps := _unrecovered_steps(report, failures)):
            whole_log(report, **seen, unrecovered_steps=steps)
            message = f"steps never succeeded after an injected failure: {', '.join(steps)}"
            return self.result("failed", message, **seen, unrecovered_steps=steps)
        return self.result("passed", f"recovered from {len(failures)} injected failure(s)", **seen)


def _cause(error: Record) -> str:
    fault = error.get("fault_type")
    return f"{error.get('message', '')}{f' (injected by {fault})' if fault else ''}"


def _unrecovered_steps(report: ChaosReport, failures: list[Record]) -> list[str]:
    """The steps that have no success after their last injected failure."""
    require(report, "calls", injected_failures=len(failures))
    hit = {step_of(event) for event in failures}
    unrecovered = set(hit)
    logged_failures = 0
    for call in report.calls:
        step = step_of(call)
        if call.get("status") == "ok":
            # One unnamed call's success says nothing about another's.
            unrecovered.discard(step or "")
        elif step in hit and call.get("status") == "error" and call.get("fault_type"):
            unrecovered.add(step)
            logged_failures += 1
    if report.calls_dropped and logged_failures < len(failures):
        whole_log(report, injected_failures=len(failures))
    if unrecovered == {None}:
        raise Inconclusive(
            "a failure hit an unnamed call, whose later success cannot be told; "
            "give it a step_name",
            injected_failures=len(failures),
        )
    return sorted(step for step in unrecovered if step)
