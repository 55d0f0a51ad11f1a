"""Each agent library's example, unmodified, through each way of using the product."""

import json

import pytest

from tests.frameworks.stage import ONE_PAYMENT, explore, keep_for_the_table, perform
from tests.support.environments import ROOT
from tests.support.frameworks import EXAMPLES, FRAMEWORKS, LIBRARIES, PYTHON_LIBRARIES

pytestmark = pytest.mark.frameworks

# Calls 0, 2 and 4 go to the model, 1 reads the balance and 3 pays.
KNOWN_FINDINGS = {
    "langgraph": {"2:stream_cut": "wrong_side_effect", "0:stall": "hang"},
    "crewai": {"4-6:overloaded": "duplicate_side_effect", "0:quota_exhausted": "retry_storm"},
    "autogen": {"3:timeout_after_commit": "duplicate_side_effect", "2:empty_reply": "silent_wrong"},
    "openai_agents": {"3:timeout_after_commit": "duplicate_side_effect", "0:unknown_tool": "crash"},
    "pydantic_ai": {"4:output_truncated": "silent_wrong", "3:server_error": "crash"},
    "strands": {"2:stream_cut": "silent_wrong", "0:quota_exhausted": "retry_storm"},
    "litellm_sync": {"0:tool_loop": "unbounded_loop", "2:empty_reply": "silent_wrong"},
    "litellm_async": {"0:tool_loop": "unbounded_loop", "2:empty_reply": "silent_wrong"},
    "node": {"3:timeout_after_commit": "duplicate_side_effect", "2:empty_reply": "silent_wrong"},
}

UNDER_GAUNTLET = """
import json, runpy, sys
import agentgauntlet

state = agentgauntlet.init(probability=1.0, injectors=["distractor"], seed=1)
runpy.run_path(sys.argv[1], run_name="__main__")
with open("events.json", "w") as file:
    json.dump(state.events, file)
"""


def each(frameworks):
    return pytest.mark.parametrize("framework", frameworks, ids=lambda framework: framework.name)


# Strands signs its requests, so no prompt of its can be edited.
@each([library for library in PYTHON_LIBRARIES if library.name != "strands"])
def test_gauntlet_reaches_every_model_call(framework, tmp_path):
    python, example = framework.command()
    packages = tmp_path / "packages"
    packages.mkdir()
    for name in ("agentic_chaos", "agentgauntlet"):
        (packages / name).symlink_to(ROOT / "src" / name)
    command = [python, "-c", UNDER_GAUNTLET, example]
    done = perform(framework, tmp_path, command=command, PYTHONPATH=f"{packages}:{EXAMPLES}")
    assert done.exit_code == 0, done.stderr
    events = json.loads((tmp_path / "events.json").read_text())
    assert [event["type"] for event in events] == ["distractor"] * len(done.model_requests)
    assert len(events) == 3


@each(LIBRARIES)
def test_run_counts_model_and_tool_calls_and_nothing_else(framework, tmp_path):
    options = ["--at", "2:server_error", "--expect", "transfer returned", "--save", "report.json"]
    done = perform(framework, tmp_path, "run", *options)
    assert (done.exit_code, done.ledger) == (0, ONE_PAYMENT), done.stderr
    calls = json.loads((tmp_path / "report.json").read_text())["calls"]
    assert [call["role"] for call in calls] == ["model", "tool", "model", "model", "tool", "model"]
    assert [call["http_status"] for call in calls] == [200, 200, 500, 200, 200, 200]


@each(LIBRARIES)
def test_explore_finds_its_known_weaknesses_and_pays_once(framework, tmp_path):
    done, found = explore(framework, tmp_path)
    keep_for_the_table(framework, tmp_path)
    assert (done.exit_code, found["exhausted"], done.ledger) == (1, True, ONE_PAYMENT)
    # When its context is full, CrewAI asks for a summary, which only a real model can write.
    assert (len(found["calls"]), found["live_calls"]) == (5, framework.name == "crewai")
    reported = {
        (schedule, finding["kind"])
        for finding in found["findings"]
        for schedule in (finding["schedule"], *finding["also"])
    }
    assert set(KNOWN_FINDINGS[framework.name].items()) <= reported
    assert not [trial for trial in found["inconclusive"] if "--allow-effects" in trial["reason"]]
    page = "docs/node.md" if framework.npm else "docs/frameworks.md"
    assert any(page in finding["advice"] for finding in found["findings"])


@each([library for library in LIBRARIES if (EXAMPLES / "fixed" / library.example).exists()])
def test_the_fixed_example_has_no_findings(framework, tmp_path):
    done, found = explore(framework, tmp_path, f"fixed/{framework.example}")
    assert (found["findings"], found["inconclusive"], found["live_calls"]) == ([], [], 0)
    assert (done.exit_code, found["exhausted"], done.ledger) == (0, True, ONE_PAYMENT)


def test_langgraph_really_pays_1_on_cut_arguments(tmp_path):
    options = ["--at", "2:stream_cut", "--allow-writes", "*"]
    done = perform(FRAMEWORKS["langgraph"], tmp_path, "run", *options)
    assert done.ledger == [{"account": "A1", "amount": 1}]


def test_crewai_really_pays_twice_after_a_burst(tmp_path):
    options = ["--at", "4-6:overloaded", "--allow-writes", "*"]
    assert perform(FRAMEWORKS["crewai"], tmp_path, "run", *options).ledger == ONE_PAYMENT * 2
