"""A chaos report as an AIOS run artifact. The same report always gives the same artifact."""

from collections import Counter
from collections.abc import Mapping
from datetime import datetime
from typing import Any

from pydantic_core import to_jsonable_python

from agentic_chaos.models.report import ChaosReport
from agentic_chaos.protocols.json_data import Json
from agentic_chaos.support import checks
from agentic_chaos.support.errors import UsageError
from agentic_chaos.support.times import as_utc, parse_time
from agentic_chaos.support.version import __version__

SPEC_VERSION = "0.4-draft"
EXTENSION = "io.deepagentlabs.agentic-chaos"

_TERMINAL = ("completed", "failed", "cancelled")
# What a fault hits, as (occurrence type, step category).
_MODEL = ("model_interaction", "model")
_TOOL = ("tool_invocation", "tool")
_TARGETS = {
    "tool_failure": _TOOL,
    "memory_corruption": ("memory_operation", "memory"),
    "handoff_corruption": ("context", "handoff"),
}
_EVIDENCE_FIELDS = ("message", "fidelity_score", "edge_id", "from_node", "to_node", "detail")
_SAFETY_FIELDS = (
    "aborted",
    "abort_reason",
    "dry_run",
    "planned_events",
    "cost_usd",
    "injections",
    "in_flight",
)


def to_aios_run(
    report: ChaosReport | Mapping[str, Any],
    *,
    status: str = "completed",
    workflow_id: str | None = None,
    producer_version: str | None = None,
) -> Json:
    """`status` says how the run ended; an aborted one is always "cancelled"."""
    checks.choice("status", status, "created", "running", *_TERMINAL)
    if not isinstance(report, ChaosReport):
        report = ChaosReport.from_data(dict(report))
    if not report.id.strip():
        raise UsageError("An AIOS run needs a non-blank report id.")
    if workflow_id is not None and not workflow_id.strip():
        raise UsageError("workflow_id must be non-blank.")

    run = _Artifact(report, "cancelled" if report.aborted else status, workflow_id)
    for number, event in enumerate(report.chaos_events, start=1):
        run.add_chaos_event(number, event)
    artifact = run.finish()
    artifact["extensions"] = {EXTENSION: _extension(report, producer_version or __version__)}
    plain: Json = to_jsonable_python(artifact, fallback=repr, bytes_mode="base64")
    return plain


class _Artifact:
    """The artifact's lists, as they grow by one chaos event at a time."""

    def __init__(self, report: ChaosReport, status: str, workflow_id: str | None) -> None:
        self._report = report
        self._status = status
        self._workflow_id = workflow_id
        self._self = {"id": report.id, "type": "run"}
        # On the wire, one fault can hit a model or a tool. The call's record says which.
        self._at_tools = {str(c.get("event_id")) for c in report.calls if c.get("role") == "tool"}
        self._numbers: Counter[str] = Counter()
        self._steps: dict[tuple[str, str] | None, Json] = {}
        self._occurrences: list[Json] = []
        self._evidence: list[Json] = []
        self._containments: list[Json] = []
        self._relationships: list[Json] = []
        self._events: list[Json] = []
        self._announce("aiops.run.started", report.start_time, self._self)

    def add_chaos_event(self, number: int, event: Json) -> None:
        fault = _text(event, "fault_type") or "unknown"
        outcome = _text(event, "outcome") or "unknown"
        source_id = _text(event, "id") or str(number)
        time = parse_time(event.get("timestamp")) or self._report.start_time
        by_call = _TOOL if source_id in self._at_tools else _MODEL
        occurrence_type, category = _TARGETS.get(fault, by_call)
        step = self._step_for(event, category)

        occurrence = {"id": f"{self._report.id}:occurrence:{number}", "type": occurrence_type}
        self._occurrences.append(
            {
                **occurrence,
                "name": f"{step['name']} call",
                "status": "failed" if outcome == "errored" else outcome,
                "attributes": {"fault_type": fault, "source_event_id": source_id},
            }
        )
        evidence = {"id": f"{self._report.id}:reliability:{number}", "type": "reliability_event"}
        facts = {"fault_type": fault, "outcome": outcome, "source_event_id": source_id}
        facts |= {key: event[key] for key in _EVIDENCE_FIELDS if event.get(key) not in (None, {})}
        name = f"{fault} on {step['name']}"
        self._evidence.append({**evidence, "name": name, "status": "detected", "attributes": facts})
        self._relationships += [
            self._relate("observed-in", occurrence, {"id": step["id"], "type": "step"}),
            self._relate("signals-on", evidence, occurrence),
        ]
        # AIOS names no event for a failed handoff.
        if outcome == "errored" and category != "handoff":
            self._announce(f"aiops.{category}.failed", time, occurrence)
        self._announce("aiops.reliability.detected", time, evidence)

    def finish(self) -> Json:
        report = self._report
        run: Json = {
            "spec_version": SPEC_VERSION,
            "artifact_type": "run",
            "id": report.id,
            "started_at": _iso(report.start_time),
            "status": self._status,
        }
        measurements = []
        if report.end_time is not None:
            run["ended_at"] = _iso(report.end_time)
            seconds = (as_utc(report.end_time) - as_utc(report.start_time)).total_seconds()
            measurements.append(_measurement("duration", seconds * 1000, "ms", "observed"))
            if self._status in _TERMINAL:
                self._announce(f"aiops.run.{self._status}", report.end_time, self._self)
        count = len(report.chaos_events)
        measurements.append(_measurement("chaos_event_count", count, "events", "derived"))
        run_of = []
        if self._workflow_id is not None:
            run["workflow_id"] = self._workflow_id
            workflow = {"id": self._workflow_id, "type": "workflow", "external": True}
            relation = self._relate("run-of", self._self, workflow)
            run_of.append(relation | {"id": f"{report.id}:rel:run-of"})
        request = {"id": f"{report.id}:request", "name": f"chaos experiment {report.name}"}
        return run | {
            "requests": [{**request, "status": self._status}],
            "steps": list(self._steps.values()),
            "occurrences": self._occurrences,
            "evidence": self._evidence,
            "relationships": run_of + self._containments + self._relationships,
            "events": self._events,
            "measurements": measurements,
        }

    def _step_for(self, event: Json, category: str) -> Json:
        step_id, step_name = _text(event, "step_id"), _text(event, "step_name")
        given = {"native_step_id": step_id, "native_step_name": step_name}
        attributes = {name: value for name, value in given.items() if value}
        key = next(iter(attributes.items()), None)
        if key not in self._steps:
            step = self._steps[key] = {
                "id": self._next_id("step"),
                "category": category,
                "name": step_name or step_id or "unattributed",
                "attributes": attributes or {"reason": "the chaos event names no step"},
            }
            contained = {"id": step["id"], "type": "step"}
            self._containments.append(self._relate("contains", self._self, contained))
        return self._steps[key]

    def _relate(self, kind: str, source: Json, target: Json) -> Json:
        relation_id = self._next_id(f"rel:{kind}")
        return {"id": relation_id, "type": kind, "source": source, "target": target}

    def _announce(self, name: str, time: datetime, subject: Json) -> None:
        self._events.append(
            {
                "event_id": self._next_id("event"),
                "event_name": name,
                "occurred_at": _iso(time),
                "object_id": subject["id"],
                "object_type": subject["type"],
            }
        )

    def _next_id(self, kind: str) -> str:
        self._numbers[kind] += 1
        return f"{self._report.id}:{kind}:{self._numbers[kind]}"


def _extension(report: ChaosReport, producer_version: str) -> Json:
    optional = ("unhandled_error", "agent_topology", "drift_report")
    return {
        "producer": "agentic-chaos",
        "producer_version": producer_version,
        "report_id": report.id,
        "report_name": report.name,
        "safety": {field: getattr(report, field) for field in _SAFETY_FIELDS},
        "calls": {"recorded": len(report.calls), "dropped": report.calls_dropped},
        **{field: value for field in optional if (value := getattr(report, field)) is not None},
    }


def _measurement(name: str, value: float, unit: str, kind: str) -> Json:
    return {"name": name, "value": value, "unit": unit, "kind": kind}


def _text(event: Json, key: str) -> str | None:
    value = event.get(key)
    return None if value is None or not str(value).strip() else str(value)


def _iso(time: datetime) -> str:
    return as_utc(time).isoformat().replace("+00:00", "Z")
