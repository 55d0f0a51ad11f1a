import json

import pytest

from agentic_chaos import __version__, chaos_call, chaos_session
from agentic_chaos.export import to_aios_run
from tests.support.reports import at, event, ok, report

EXTENSION = "io.deepagentlabs.agentic-chaos"


def test_the_whole_artifact():
    failure = event("search", id="e1", step_id="s1", timestamp=at(1), message="down", detail={})
    run = to_aios_run(
        report(ok("a"), calls_dropped=2, chaos_events=[failure], ok=True, crashed=False),
        workflow_id="flow",
    )
    itself, step = {"id": "r", "type": "run"}, {"id": "r:step:1", "type": "step"}
    occurrence = {"id": "r:occurrence:1", "type": "tool_invocation"}
    evidence = {"id": "r:reliability:1", "type": "reliability_event"}
    source = {"fault_type": "tool_failure", "source_event_id": "e1"}
    events = run.pop("events")
    assert run == {
        "spec_version": "0.4-draft",
        "artifact_type": "run",
        "id": "r",
        "started_at": "2026-01-01T00:00:00Z",
        "ended_at": "2026-01-01T00:00:02Z",
        "status": "completed",
        "workflow_id": "flow",
        "requests": [{"id": "r:request", "name": "chaos experiment run", "status": "completed"}],
        "steps": [
            {
                "id": "r:step:1",
                "category": "tool",
                "name": "search",
                "attributes": {"native_step_id": "s1", "native_step_name": "search"},
            }
        ],
        "occurrences": [
            {**occurrence, "name": "search call", "status": "failed", "attributes": source}
        ],
        "evidence": [
            {
                **evidence,
                "name": "tool_failure on search",
                "status": "detected",
                "attributes": {**source, "outcome": "errored", "message": "down"},
            }
        ],
        "relationships": [
            {"id": f"r:rel:{kind}{number}", "type": kind, "source": start, "target": end}
            for kind, number, start, end in [
                ("run-of", "", itself, {"id": "flow", "type": "workflow", "external": True}),
                ("contains", ":1", itself, step),
                ("observed-in", ":1", occurrence, step),
                ("signals-on", ":1", evidence, occurrence),
            ]
        ],
        "measurements": [
            {"name": "duration", "value": 2000.0, "unit": "ms", "kind": "observed"},
            {"name": "chaos_event_count", "value": 1, "unit": "events", "kind": "derived"},
        ],
        "extensions": {
            EXTENSION: {
                "producer": "agentic-chaos",
                "producer_version": __version__,
                "report_id": "r",
                "report_name": "run",
                "safety": {
                    "aborted": False,
                    "abort_reason": None,
                    "dry_run": False,
                    "planned_events": [],
                    "cost_usd": 0.0,
                    "injections": 0,
                    "in_flight": 0,
                },
                "calls": {"recorded": 1, "dropped": 2},
            }
        },
    }
    assert len({each.pop("event_id") for each in events}) == 4
    assert [tuple(each.values()) for each in events] == [
        ("aiops.run.started", "2026-01-01T00:00:00Z", "r", "run"),
        ("aiops.tool.failed", "2026-01-01T00:00:01Z", "r:occurrence:1", "tool_invocation"),
        ("aiops.reliability.detected", "2026-01-01T00:00:01Z", *evidence.values()),
        ("aiops.run.completed", "2026-01-01T00:00:02Z", "r", "run"),
    ]


@pytest.mark.parametrize(
    ("fault", "outcome", "kind", "category", "failure_events"),
    [
        ("memory_corruption", "degraded", "memory_operation", "memory", []),
        ("handoff_corruption", "errored", "context", "handoff", []),
        ("auth_error", "errored", "model_interaction", "model", ["aiops.model.failed"]),
    ],
)
def test_what_each_fault_strikes(fault, outcome, kind, category, failure_events):
    run = to_aios_run(report(chaos_events=[event("a", outcome, fault_type=fault)]))
    (occurrence,) = run["occurrences"]
    assert (occurrence["type"], run["steps"][0]["category"]) == (kind, category)
    assert occurrence["status"] == outcome.replace("errored", "failed")
    assert [each["event_name"] for each in run["events"][1:-2]] == failure_events


def test_an_intercepted_tool_call_is_not_a_model_interaction():
    calls = [ok(role, role=role, event_id=role) for role in ("model", "tool")]
    events = [event(role, id=role, fault_type="server_error") for role in ("model", "tool")]
    run = to_aios_run(report(*calls, chaos_events=events))
    assert [step["category"] for step in run["steps"]] == ["model", "tool"]


def test_steps_are_told_apart_by_id_then_name():
    events = [
        event("a", step_id="1"),
        event("b", step_id="1"),
        event("a", step_id=" "),
        event(None, step_id="2"),
        event(None),
        event(" "),
    ]
    run = to_aios_run(report(chaos_events=events))
    assert [(step["name"], list(step["attributes"])) for step in run["steps"]] == [
        ("a", ["native_step_id", "native_step_name"]),
        ("a", ["native_step_name"]),
        ("2", ["native_step_id"]),
        ("unattributed", ["reason"]),
    ]
    observed = [r["target"]["id"] for r in run["relationships"] if r["type"] == "observed-in"]
    assert observed == [f"r:step:{number}" for number in (1, 1, 2, 3, 4, 4)]


def test_an_event_with_no_id_or_readable_time():
    run = to_aios_run(report(chaos_events=[event("a", timestamp="noon", fidelity_score=0.0)]))
    attributes = run["evidence"][0]["attributes"]
    assert (attributes["source_event_id"], attributes["fidelity_score"]) == ("1", 0.0)
    assert run["events"][1]["occurred_at"] == run["started_at"]


@pytest.mark.parametrize(
    ("fields", "asked", "status", "last_event"),
    [
        ({}, "failed", "failed", "aiops.run.failed"),
        ({}, "running", "running", "aiops.run.started"),
        ({"aborted": True}, "failed", "cancelled", "aiops.run.cancelled"),
        ({"end_time": None}, "completed", "completed", "aiops.run.started"),
    ],
)
def test_status(fields, asked, status, last_event):
    run = to_aios_run(report(**fields), status=asked)
    assert (run["status"], run["events"][-1]["event_name"]) == (status, last_event)
    assert ("ended_at" in run) is ("end_time" not in fields)


@pytest.mark.parametrize(
    ("fields", "options", "message"),
    [
        ({}, {"status": "done"}, "status"),
        ({"id": " "}, {}, "non-blank"),
        ({}, {"workflow_id": ""}, "non-blank"),
    ],
)
def test_bad_arguments(fields, options, message):
    with pytest.raises(ValueError, match=message):
        to_aios_run(report(**fields), **options)


def test_a_live_report_and_its_saved_form_give_the_same_plain_json():
    with chaos_session("auth_error") as session, pytest.raises(Exception) as caught:
        chaos_call(str, step_name="llm")
    live = session.to_report("live", error=caught.value)
    run = to_aios_run(live, producer_version="9")
    saved = json.loads(live.model_dump_json())
    assert json.loads(json.dumps(run)) == to_aios_run(saved, producer_version="9")
    extension = run["extensions"][EXTENSION]
    assert extension["producer_version"] == "9"
    assert extension["unhandled_error"]["fault_type"] == "auth_error"
