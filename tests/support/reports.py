"""Small reports, written out as data."""

from datetime import datetime, timedelta, timezone

START = datetime(2026, 1, 1, tzinfo=timezone.utc)


def at(seconds):
    return (START + timedelta(seconds=seconds)).isoformat()


def old_report(**fields):
    """A report from before 0.6, with no call log and no `unhandled_error`."""
    return {"id": "r", "name": "run", "start_time": at(0), "end_time": at(2), **fields}


def report(*calls, **fields):
    return old_report(**{"calls": list(calls), "unhandled_error": None, **fields})


def ok(step, second=0, **fields):
    return {"kind": "call", "step_name": step, "started_at": at(second), "status": "ok", **fields}


def error(step, second=0, **fields):
    return ok(step, second, status="error", **fields)


def hit(step, second=0, **fields):
    """A call that an injected fault made fail."""
    return error(step, second, fault_type="tool_failure", **fields)


def event(step, outcome="errored", **fields):
    return {"fault_type": "tool_failure", "step_name": step, "outcome": outcome, **fields}
