"""Node frameworks, unmodified and with no flag. test_libraries.py has Vercel `ai` as a script."""

import json

import pytest

from tests.frameworks.stage import ONE_PAYMENT, perform
from tests.shapes.helpers import free_port
from tests.support.frameworks import NODE_AGENTS

pytestmark = pytest.mark.frameworks

# Calls 0, 2 and 4 go to the model, 1 reads the balance and 3 pays.
KNOWN_FINDINGS = {
    "langchain_js": {"3:timeout_after_commit": "duplicate_side_effect"},
    "openai_agents_js": {"3:timeout_after_commit": "duplicate_side_effect"},
    "express": {"3:timeout_after_commit": "duplicate_side_effect", "4:stream_cut": "silent_wrong"},
}
each_agent = pytest.mark.parametrize("framework", NODE_AGENTS, ids=lambda each: each.name)


def explore(framework, folder, example):
    options, command = [], framework.command(example)
    if framework.name == "express":
        options, command = ["--serve", " ".join(command)], framework.command("express_client.mjs")
    port = str(free_port())
    done = perform(framework, folder, "explore", *options, command=command, reword=True, PORT=port)
    assert done.ledger == ONE_PAYMENT, done.stdout + done.stderr
    return json.loads((folder / ".agentic-chaos" / "explore.json").read_text())


@each_agent
def test_its_weaknesses_are_found_and_placed(framework, tmp_path):
    found = explore(framework, tmp_path, framework.example)

    findings = found["findings"]
    reported = {(each, f["kind"]) for f in findings for each in (f["schedule"], *f["also"])}
    assert set(KNOWN_FINDINGS[framework.name].items()) <= reported
    own = {framework.example, "bank_tools.mjs", "express_client.mjs"}
    assert {finding["where"].partition(":")[0] for finding in findings} <= own
    assert any("docs/node.md" in finding["advice"] for finding in findings)
    assert (found["exhausted"], found["live_calls"]) == (True, 0)


@each_agent
def test_its_fixed_twin_passes(framework, tmp_path):
    found = explore(framework, tmp_path, f"fixed/{framework.example}")
    assert (found["findings"], found["inconclusive"], found["live_calls"]) == ([], [], 0)
    assert found["verdict"] == "passed"
