"""Reading what a report can show. Where it cannot, these raise `Inconclusive`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from agentic_chaos.contracts.base import Inconclusive
from agentic_chaos.verdict.trace import SAVED_FIELDS, Taint, TracedCall

if TYPE_CHECKING:
    from agentic_chaos.models.report import ChaosReport

Record = dict[str, Any]

BASELINE = "baseline: "


def require(report: ChaosReport, field: str, whose: str = "", /, **observed: Any) -> None:
    """An explicit null or empty list is evidence that nothing happened. A missing field is not."""
    if field not in report.model_fields_set and not getattr(report, field):
        raise Inconclusive(
            f"{whose}the report's '{field}' field is absent, "
            "as in reports written before agentic-chaos 0.6",
            **observed,
        )


def whole_log(report: ChaosReport, whose: str = "", /, **observed: Any) -> list[Record]:
    """Every call of the run, in the order that they started."""
    require(report, "calls", whose, **observed)
    if report.calls_dropped:
        raise Inconclusive(
            f"{whose}the call log is truncated: {report.calls_dropped} record(s) were dropped",
            **observed,
        )
    return report.calls


def step_of(record: Record) -> str | None:
    """The step that a call or event belongs to: its name, else its id."""
    step = record.get("step_name") or record.get("step_id")
    return str(step) if step else None


def traced_call(record: Record, index: int) -> TracedCall:
    """A record of the call log as the judge reads it. A wrapped call is known by its step."""
    step = step_of(record)
    same = f"{record.get('kind', 'call')} {step}" if step else f"unnamed {index}"
    call = TracedCall(index, "tool", step or "", same, failed=record.get("status") == "error")
    saved = {name: record[name] for name in SAVED_FIELDS[1:] if name in record}
    saved["taint"] = saved.get("taint") and Taint(*saved["taint"])
    return call._replace(**saved)


def intercepted_calls(records: list[Record]) -> tuple[TracedCall, ...]:
    numbered = enumerate(records)
    return tuple(traced_call(record, n) for n, record in numbered if "fingerprint" in record)
