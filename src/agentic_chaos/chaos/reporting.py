"""A session as a report: plain JSON, with credentials removed."""

from __future__ import annotations

from datetime import datetime
from functools import cache
from typing import TYPE_CHECKING, Any

from pydantic_core import to_jsonable_python

from agentic_chaos.chaos.faults.exceptions import ChaosFaultError
from agentic_chaos.models import AgentTopology, ChaosReport

if TYPE_CHECKING:
    from agentic_chaos.chaos.context import ChaosSession

# Values that we make ourselves, and that differ in every record: redacting them only costs time.
_OUR_OWN = frozenset({"id", "event_id", "timestamp", "started_at"})


def events_json(session: ChaosSession) -> list[dict[str, Any]]:
    _learn_credentials(session)
    events = [event.model_dump() for event in list(session.events)]
    for event in events:
        event.update(_plain({"timestamp": event["timestamp"], "detail": event["detail"]}))
    return _redacted(session, events)


def report_fields(session: ChaosSession) -> dict[str, Any]:
    _learn_credentials(session)
    safety = session.safety
    return {
        "aborted": safety.abort is not None,
        "abort_reason": safety.abort and dict(safety.abort),
        "dry_run": session.dry_run,
        "planned_events": _redacted(session, list(session.planned_events)),
        "cost_usd": safety.cost,
        "injections": safety.injections,
        "in_flight": safety.in_flight,
        "calls": _redacted(session, session.calls.as_json()),
        "calls_dropped": session.calls.dropped,
    }


def build_report(
    session: ChaosSession,
    name: str,
    end_time: datetime,
    error: BaseException | None,
    topology: dict[str, Any] | AgentTopology | None,
    run: dict[str, Any] | None,
) -> ChaosReport:
    _learn_credentials(session)
    redact = session.redactor.json
    return ChaosReport(
        name=redact(name),
        start_time=session.started_at,
        end_time=end_time,
        chaos_events=events_json(session),
        agent_topology=redact(
            topology.as_json() if isinstance(topology, AgentTopology) else topology
        ),
        unhandled_error=None if error is None else redact(_error_json(error)),
        run=redact(run),
        **report_fields(session),
    )


def _learn_credentials(session: ChaosSession) -> None:
    """Reading an intercepted call's evidence teaches the redactor what that call carried."""
    for record in tuple(session.calls.records):
        if record.extra:
            record.extra()


def _error_json(error: BaseException) -> dict[str, str]:
    described = {"type": type(error).__name__, "message": str(error)}
    if isinstance(error, ChaosFaultError) and error.event is not None:
        described.update(fault_type=error.event.fault_type, event_id=error.event.id)
    return described


def _plain(value: Any) -> Any:
    """A custom fault may put any object in `detail`."""
    return to_jsonable_python(value, fallback=repr, bytes_mode="base64")


def _redacted(session: ChaosSession, records: list[dict[str, Any]]) -> list[dict[str, Any]]:
    redactor = session.redactor
    text = cache(redactor.text)

    def clean(name: str, value: Any) -> Any:
        if name in _OUR_OWN:
            return value
        return text(value) if isinstance(value, str) else redactor.json(value)

    return [{name: clean(name, value) for name, value in record.items()} for record in records]
