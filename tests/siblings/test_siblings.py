"""The real sibling packages read our reports and import our names."""

import json
import os
import subprocess

import pytest

from agentic_chaos import FAULT_REGISTRY
from tests.support.environments import ROOT, environment
from tests.support.running import CHAOS

SIBLINGS = (
    "agenticlens==0.10.0",
    "agenticops-control-tower==0.8.0",
    "deep-agentic-core-mcp==0.4.1",
)
SCRIPT = ROOT / "examples" / "retrying_script.py"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Holds report.json and aios.json, of one run with three faults."""
    folder = tmp_path_factory.mktemp("siblings")
    command = [*CHAOS, "agent", "run", SCRIPT]
    options = ["--inject", "rate_limit_storm", "--save", "report.json", "--save-aios", "aios.json"]
    subprocess.run([*command, *options], cwd=folder, check=True, capture_output=True)
    return folder


@pytest.fixture(scope="module")
def beside_siblings(folder):
    """Runs code where the siblings are installed, and returns the value of its `result`."""
    # By path: the name alone would bring another package from PyPI.
    python = environment("siblings", *SIBLINGS, "--editable", str(ROOT))
    variables = os.environ | {
        "DEEP_AGENTIC_CORE_MCP_WORKSPACE_ROOT": str(SCRIPT.parent),
        "HOME": str(folder),
    }

    def run(code):
        reading = "import json\nreport = json.load(open('report.json'))"
        program = f"{reading}\n{code}\nprint(json.dumps(result))"
        done = subprocess.run(
            [python, "-c", program], cwd=folder, env=variables, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout.splitlines()[-1])

    assert run("import agentic_chaos; result = agentic_chaos.__file__").startswith(
        str(ROOT / "src")
    )
    return run


def test_agenticlens_analyses_a_report(beside_siblings):
    (finding,) = beside_siblings("""
from agenticlens.config.settings import RecommenderConfig
from agenticlens.models.workflow import Workflow
from agenticlens.recommenders.chaos_impact import ChaosImpactRecommender

found = ChaosImpactRecommender().evaluate(Workflow.model_validate(report), RecommenderConfig())
result = [finding.model_dump_json() for finding in found]
""")
    assert "rate_limit_storm" in finding
    assert "forecast" in finding


def test_the_agenticlens_helpers(beside_siblings):
    result = beside_siblings("""
import agenticlens
from agenticlens.diagnosis.accuracy import controlled_failure_from_run
from agentic_chaos import chaos_call, chaos_session
from agentic_chaos.integrations import agenticlens as lens

with chaos_session("silent_degradation") as session, agenticlens.profile("w") as workflow:
    with agenticlens.step("Planner", type="planner") as handle:
        chaos_call(str, "text", **lens.step_kwargs(handle))
lens.attach_events(session, workflow)
lens.attach_drift_report({"drifted": True}, workflow)
with agenticlens.trace("app") as trace:
    with trace.span("sound"):
        pass
    with trace.span("hit") as span:
        lens.mark_span(span, session.events[0])
(event,) = workflow.chaos_events
result = {
    "step": [event["step_id"] == workflow.steps[0].id, event["step_name"]],
    "drift": workflow.drift_report,
    "blamed": controlled_failure_from_run(trace.run).expected_span_id == span.span.span_id,
    "attributes": span.span.attributes | {"chaos.event_id": None},
}
""")
    assert result == {
        "step": [True, "Planner"],
        "drift": {"drifted": True},
        "blamed": True,
        "attributes": {
            "chaos.injected": True,
            "chaos.fault_type": "silent_degradation",
            "chaos.event_id": None,
            "chaos.outcome": "degraded",
        },
    }


def test_agenticlens_reads_fidelity_scores_and_a_drift_report(beside_siblings):
    result = beside_siblings("""
import agentic_chaos as ac
from agentic_chaos.integrations.agenticlens import attach_drift_report
from agenticlens.config.settings import RecommenderConfig
from agenticlens.models.workflow import Workflow
from agenticlens.recommenders.chaos_impact import ChaosImpactRecommender

fault = ac.SilentDegradationFault(lambda text: "abxd")
with ac.fidelity_session(ac.HeuristicJudge()), ac.chaos_session([fault]) as session:
    ac.chaos_call(str, "abcd", step_name="writer")
drift = ac.compare_snapshots(*(ac.DriftSnapshot.create(name="n", output_text=t) for t in "ab"))
scored = session.to_report("scored")
scored.drift_report = drift.model_dump(mode="json")
scored.save("scored.json")

workflow = Workflow.model_validate_json(open("scored.json").read())
found = ChaosImpactRecommender().evaluate(workflow, RecommenderConfig())
attach_drift_report(drift, workflow)
result = {
    "scores": [event["fidelity_score"] for event in workflow.chaos_events],
    "named": ["silent_degradation" in finding.model_dump_json() for finding in found],
    "saved": json.load(open("scored.json"))["drift_report"]["has_drift"],
    "attached": workflow.drift_report is drift,
}
""")
    assert result == {"scores": [0.75], "named": [True], "saved": True, "attached": True}


def test_control_tower_summarises_a_report(beside_siblings):
    summary = beside_siblings("""
from agenticops_control_tower.adapters.evidence import summarize_evidence
from agenticops_control_tower.models.evidence import EvidenceLink

link = EvidenceLink(
    agent_id="a", source="agentic-chaos", source_version="0.7.0", artifact_type="chaos_report",
    artifact_ref="report.json", observed_at=report["end_time"],
)
result = summarize_evidence(link, report).model_dump(mode="json")
""")
    assert summary["availability"] == "available"
    assert (summary["details"]["event_count"], summary["details"]["completed"]) == (3, True)


def test_the_mcp_server_runs_an_experiment_and_accepts_our_aios_runs(beside_siblings):
    result = beside_siblings("""
from deep_agentic_core_mcp.adapters.ai_operations_spec import semantic_validate_run
from deep_agentic_core_mcp.tools import chaos

run = chaos.run_experiment(
    {"script": "retrying_script.py", "faults": ["rate_limit_storm"], "workflow_id": "w"}
)
ours = json.load(open("aios.json"))
result = {
    "faults": [fault["name"] for fault in chaos.list_faults()["faults"]],
    "run": [run["ok"], len(run["chaos_events"]), len(run["aios_run"]["evidence"])],
    "issues": semantic_validate_run(run["aios_run"]) + semantic_validate_run(ours),
    "issues_when_broken": bool(semantic_validate_run(ours | {"relationships": []})),
}
""")
    assert result == {
        "faults": sorted(FAULT_REGISTRY),
        "run": [True, 3, 3],
        "issues": [],
        "issues_when_broken": True,
    }
