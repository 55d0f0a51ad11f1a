"""Comparing two snapshots, and deciding whether the result is news."""

from collections.abc import Iterator
from datetime import datetime
from difflib import unified_diff
from itertools import islice
from typing import Any

from agentic_chaos.drift.measures import set_distance, text_hash, word_distance
from agentic_chaos.drift.models import (
    DriftAlertState,
    DriftFinding,
    DriftReport,
    DriftSnapshot,
    Kind,
)
from agentic_chaos.models import defaults
from agentic_chaos.support.times import as_utc

_DIFF_LINES = 12
_SUMMARY = {"captured_at", "model_name", "model_fingerprint", "embedding_model"}


def compare_snapshots(
    baseline: DriftSnapshot,
    current: DriftSnapshot,
    *,
    output_distance_threshold: float = 0.18,
    retrieval_distance_threshold: float = 0.4,
) -> DriftReport:
    """The report has one finding for each signal that either snapshot holds."""
    findings = [
        *_prompt(baseline, current),
        *_model(baseline, current),
        *_output(baseline, current, output_distance_threshold),
        *_retrieval(baseline, current, retrieval_distance_threshold),
    ]
    return DriftReport(
        name=current.name,
        baseline_snapshot_id=baseline.id,
        current_snapshot_id=current.id,
        has_drift=any(finding.changed for finding in findings),
        findings=findings,
        baseline=baseline.model_dump(include=_SUMMARY),
        current=current.model_dump(include=_SUMMARY),
    )


def should_emit_report(
    report: DriftReport,
    state: DriftAlertState,
    *,
    cooldown_minutes: float,
    emit_only_on_change: bool = True,
    now: datetime | None = None,
) -> bool:
    """The cooldown counts only when `emit_only_on_change` is off."""
    if report.fingerprint() != state.last_report_fingerprint:
        return True
    if emit_only_on_change:
        return False
    if state.last_emitted_at is None:
        return True
    waited = as_utc(now or defaults.now()) - as_utc(state.last_emitted_at)
    return waited.total_seconds() >= cooldown_minutes * 60


def update_alert_state(
    report: DriftReport, *, emitted_at: datetime | None = None
) -> DriftAlertState:
    return DriftAlertState(
        last_report_fingerprint=report.fingerprint(), last_emitted_at=emitted_at or defaults.now()
    )


def _prompt(*sides: DriftSnapshot) -> Iterator[DriftFinding]:
    if all(side.prompt_text is None for side in sides):
        return
    # A snapshot from the plain constructor has no hashes.
    old, new = (side.prompt_hash or text_hash(side.prompt_text) for side in sides)
    before, after = ((side.prompt_text or "").splitlines() for side in sides)
    diff = islice(unified_diff(before, after, "baseline", "current", lineterm=""), _DIFF_LINES)
    detail = _both("hash", old, new) | {"diff": list(diff)}
    yield _exact("prompt", "Prompt template", old != new, detail)


def _model(*sides: DriftSnapshot) -> Iterator[DriftFinding]:
    old, new = ((s.model_name, s.model_fingerprint, s.embedding_model) for s in sides)
    if any(old + new):
        detail: dict[str, Any] = {}
        for field in zip(("model", "fingerprint", "embedding_model"), old, new, strict=True):
            detail |= _both(*field)
        yield _exact("model", "Model metadata", old != new, detail)


def _output(old: DriftSnapshot, new: DriftSnapshot, limit: float) -> Iterator[DriftFinding]:
    if old.output_text is not None or new.output_text is not None:
        distance = word_distance(old.output_text or "", new.output_text or "")
        hashes = (side.output_hash or text_hash(side.output_text) for side in (old, new))
        yield _measured("output", "Output distribution", distance, limit, _both("hash", *hashes))


def _retrieval(old: DriftSnapshot, new: DriftSnapshot, limit: float) -> Iterator[DriftFinding]:
    items = list(old.retrieval_items), list(new.retrieval_items)
    if any(items):
        detail = _both("items", *items)
        yield _measured("retrieval", "Retrieval set", set_distance(*items), limit, detail)


def _both(name: str, baseline: Any, current: Any) -> dict[str, Any]:
    return {f"baseline_{name}": baseline, f"current_{name}": current}


def _exact(kind: Kind, subject: str, changed: bool, detail: dict[str, Any]) -> DriftFinding:
    message = f"{subject} {'changed' if changed else 'unchanged'}."
    return DriftFinding(kind=kind, changed=changed, message=message, detail=detail)


def _measured(
    kind: Kind, subject: str, distance: float, limit: float, detail: dict[str, Any]
) -> DriftFinding:
    changed = distance > 0 and distance >= limit
    verdict = "drift detected" if changed else "within threshold"
    message = f"{subject} {verdict} (distance={distance:.3f})."
    return DriftFinding(
        kind=kind, changed=changed, score=distance, threshold=limit, message=message, detail=detail
    )
