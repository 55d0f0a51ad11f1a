"""A search in the shape of a ChaosReport, for exports that know only sessions."""

from datetime import datetime, timedelta
from hashlib import sha256
from typing import Any

from agentic_chaos.export.overview import Overview
from agentic_chaos.export.schema import Row


def search_as_report(overview: Overview, ended: datetime) -> dict[str, Any]:
    """One event for each fault that a trial's timeline shows, with that trial's outcome."""
    events = [
        {
            "id": f"{trial.schedule}#{row.index}",
            "fault_type": row.fault,
            "step_name": row.label,
            "outcome": _effect(row),
            "message": f"The agent got {row.got}, and {trial.ending}.",
            "detail": {
                "schedule": trial.schedule,
                "trial_outcome": trial.outcome,
                "findings": [symptom.model_dump() for symptom in trial.findings],
            },
        }
        for trial in overview.trials
        for row in trial.timeline
        if row.fault
    ]
    identity = repr((overview.subject, overview.seconds, events)).encode()
    return {
        "id": f"explore-{sha256(identity).hexdigest()[:16]}",
        "name": overview.subject,
        "start_time": ended - timedelta(seconds=overview.seconds),
        "end_time": ended,
        "chaos_events": events,
        "injections": len(events),
    }


def _effect(row: Row) -> str:
    if row.errored:
        return "errored"
    return "degraded" if row.damaged or row.intended or row.before or row.after else "delayed"
