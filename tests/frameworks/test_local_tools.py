"""Local tools behind real frameworks' decorators, and a coding agent from PyPI."""

import json

import pytest

from tests.frameworks.stage import perform
from tests.support.environments import environment
from tests.support.frameworks import FRAMEWORKS

pytestmark = pytest.mark.frameworks

LANGGRAPH = FRAMEWORKS["langgraph"]
SUMS = [
    {"tool": "add", "arguments": {"a": 30, "b": 40}},
    {"tool": "multiply", "arguments": {"a": "{result}", "b": 12}},
    "The answer is {result}.",
]
LOCAL_BANK = '''
TASK = "Check the balance of account A1, then transfer 100 from it."

def get_balance(account: str) -> str:
    """Look up the balance of an account."""
    return "1250"

def transfer(account: str, amount: int) -> str:
    """Transfer an amount from an account."""
    with open("ledger.txt", "a") as ledger:
        print(account, amount, file=ledger)
    return "sent"
'''


def search(framework, folder, command, *options, **more):
    done = perform(framework, folder, "explore", *options, command=command, **more)
    result = folder / ".agentic-chaos/explore.json"
    assert result.exists(), done.stderr
    return json.loads(result.read_text())


def kinds(found):
    return {(each["kind"], each["schedule"].partition(":")[2]) for each in found["findings"]}


def test_the_langgraph_quickstart_crashes_on_a_tool_and_its_twin_passes(tmp_path):
    command = LANGGRAPH.command("langgraph_calculator.py")

    flawed = search(LANGGRAPH, tmp_path, command, "--faults", "tool_failure", script=SUMS)
    fixed = search(LANGGRAPH, tmp_path, [*command, "--fixed"], script=SUMS)

    assert [call["label"] for call in fixed["calls"][1::2]] == ["tool add", "tool multiply"]
    assert kinds(flawed) == {("crash", "tool_failure")}
    assert (fixed["findings"], fixed["inconclusive"], fixed["live_calls"]) == ([], [], 0)


@pytest.mark.parametrize("name", ["crewai", "autogen", "openai_agents", "pydantic_ai"])
def test_each_framework_leads_to_the_users_function(name, tmp_path):
    framework = FRAMEWORKS[name]
    python, example = framework.command()
    (tmp_path / "bank_tools.py").write_text(LOCAL_BANK)
    with open(example) as source:
        (tmp_path / "agent.py").write_text(source.read())

    found = search(framework, tmp_path, [python, "agent.py"], "--faults", "duplicate_tool_call")

    tools = [(call["label"], call["write"]) for call in found["calls"][1::2]]
    assert tools == [("tool get_balance", False), ("tool transfer", True)]
    assert (tmp_path / "ledger.txt").read_text() == "A1 100\n"


def test_mini_swe_agent_runs_a_doubled_command_twice(tmp_path):
    mini = environment("mini-swe-agent", "mini-swe-agent==2.4.6").with_name("mini")
    commands = "echo line >> notes.txt", "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT"
    script = [{"tool": "bash", "arguments": {"command": each}} for each in commands]
    command = [mini, "-m", "openai/gpt-4o-mini", "-t", "Add a line.", "-y", "--exit-immediately"]
    quiet = {"MSWEA_CONFIGURED": "true", "MSWEA_COST_TRACKING": "ignore_errors"}
    home = {"HOME": str(tmp_path), "XDG_CONFIG_HOME": str(tmp_path)}
    faults = "--faults", "duplicate_tool_call,server_error"

    found = search(LANGGRAPH, tmp_path, command, *faults, script=script, **quiet, **home)

    assert kinds(found) == {("duplicate_side_effect", "duplicate_tool_call")}
    assert (tmp_path / "notes.txt").read_text() == "line\n"
