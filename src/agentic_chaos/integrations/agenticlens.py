"""Putting chaos events into AgenticLens workflows and traces. Duck-typed: nothing is imported."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from agentic_chaos.chaos.context import ChaosSession
    from agentic_chaos.models.chaos_event import ChaosEvent

CHAOS_INJECTED_KEY = "chaos.injected"
CHAOS_FAULT_TYPE_KEY = "chaos.fault_type"
CHAOS_EVENT_ID_KEY = "chaos.event_id"
CHAOS_OUTCOME_KEY = "chaos.outcome"


def attach_events(session: ChaosSession, workflow: Any) -> None:
    workflow.chaos_events.extend(session.events_as_json())


def step_kwargs(handle: Any) -> dict[str, str]:
    """The keywords that tie a `chaos_call` to the step of `with agenticlens.step() as handle`."""
    return {"step_id": handle.step.id, "step_name": handle.step.name}


def span_attributes(event: ChaosEvent | Mapping[str, Any]) -> dict[str, Any]:
    fields: Any = event.model_dump(mode="json") if hasattr(event, "model_dump") else event
    if not fields.get("fault_type"):
        raise ValueError("A chaos event needs a fault_type to mark a span.")
    attributes = {
        CHAOS_INJECTED_KEY: True,
        CHAOS_FAULT_TYPE_KEY: fields["fault_type"],
        CHAOS_EVENT_ID_KEY: fields.get("id"),
        CHAOS_OUTCOME_KEY: fields.get("outcome"),
    }
    return {key: value for key, value in attributes.items() if value is not None}


def mark_span(span: Any, event: ChaosEvent | Mapping[str, Any]) -> None:
    """`span` is a span, or the handle that `with run.span()` yields."""
    target = span if hasattr(span, "attributes") else span.span
    target.attributes.update(span_attributes(event))


def attach_drift_report(report: Any, workflow: Any) -> None:
    # A pydantic model's own __setattr__ refuses fields that it does not declare.
    object.__setattr__(workflow, "drift_report", report)
