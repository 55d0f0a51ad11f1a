from types import SimpleNamespace

import pytest

from agentic_chaos.integrations.agenticlens import mark_span, span_attributes
from agentic_chaos.models import ChaosEvent


def test_an_event_or_its_dict_marks_a_span():
    event = ChaosEvent(id="e", fault_type="auth_error", outcome="errored", message="denied")
    span = SimpleNamespace(attributes={"own": 1})
    mark_span(span, event.model_dump())
    assert span.attributes == {"own": 1, **span_attributes(event)}
    assert span.attributes["chaos.event_id"] == "e"


def test_an_event_needs_its_fault_type():
    with pytest.raises(ValueError, match="fault_type"):
        span_attributes({"outcome": "errored"})
