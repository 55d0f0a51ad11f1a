import json
from uuid import UUID

import pytest

from agentic_chaos import ToolCallFailureFault, TopologyTracker, chaos_call, chaos_session
from agentic_chaos.agents import ToolCallFailureError
from agentic_chaos.models import ChaosEvent, ChaosReport
from agentic_chaos.support.errors import UsageError

OLD_REPORT = {"id": "old", "name": "old", "start_time": "2025-01-01T00:00:00Z", "steps": []}


def failed_report(message="boom", step_name="search"):
    with (
        chaos_session([ToolCallFailureFault(error_message=message)]) as session,
        pytest.raises(ToolCallFailureError) as raised,
    ):
        chaos_call(int, step_name=step_name)
    tracker = TopologyTracker(auto_activate=False)
    tracker.register_node(step_name)
    return session, session.to_report(
        "run", error=raised.value, agent_topology=tracker.topology.as_json()
    )


def test_a_report_holds_the_session():
    session, report = failed_report()
    event = session.events[0]
    assert UUID(event.id) and report.start_time <= event.timestamp <= report.end_time
    assert report.chaos_events == session.events_as_json() == [event.model_dump(mode="json")]
    assert report.unhandled_error == {
        "type": "ToolCallFailureError",
        "message": event.message,
        "fault_type": "tool_failure",
        "event_id": event.id,
    }
    fields = "aborted abort_reason dry_run planned_events cost_usd injections in_flight"
    fields += " calls calls_dropped"
    assert list(session.report_fields()) == fields.split()
    first = "id name start_time end_time chaos_events agent_topology drift_report"
    assert list(report.model_dump()) == [*first.split(), *fields.split(), "unhandled_error"]


def test_an_empty_session_still_supplies_its_evidence():
    with chaos_session([]) as session:
        pass
    dump = session.to_report("empty").model_dump()
    assert (dump["calls"], dump["unhandled_error"]) == ([], None)


def test_save_and_load(tmp_path):
    _, report = failed_report("lone \ud800 surrogate and é")
    report.save(tmp_path / "report.json")
    assert json.loads((tmp_path / "report.json").read_bytes())["format"] == 1
    assert ChaosReport.load(tmp_path / "report.json") == report


def test_evidence_never_supplied_stays_absent(tmp_path):
    old = ChaosReport.model_validate(OLD_REPORT)
    old.save(tmp_path / "old.json")
    for again in (
        ChaosReport.load(tmp_path / "old.json"),
        ChaosReport.model_validate_json(old.model_dump_json()),
    ):
        assert not {"calls", "unhandled_error"} & again.model_fields_set
    old.calls = []
    assert old.model_dump()["calls"] == []


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "empty"),
        ('{"name": ', "cut short"),
        ("[]", "not a chaos report"),
        ('{"name": "x"}', "start_time"),
        (json.dumps({**OLD_REPORT, "format": 2}), "Upgrade"),
    ],
)
def test_a_bad_file_is_named_with_its_cause(tmp_path, text, cause):
    (tmp_path / "bad.json").write_text(text)
    with pytest.raises(UsageError, match=rf"bad\.json.*{cause}"):
        ChaosReport.load(tmp_path / "bad.json")


def test_credentials_never_reach_a_report(monkeypatch):
    monkeypatch.setenv("SOME_API_KEY", "canary-from-the-environment")
    _, report = failed_report("canary-from-the-environment", "https://me:canary@host/?key=canary")
    assert "canary" not in report.model_dump_json()


def test_any_object_in_an_events_detail_can_be_reported():
    with chaos_session([]) as session:
        detail = {"type": int}
        session.events.append(
            ChaosEvent(fault_type="x", outcome="degraded", message="", detail=detail)
        )
    assert session.events_as_json()[0]["detail"] == {"type": "<class 'int'>"}
