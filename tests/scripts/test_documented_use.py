"""The examples, and the commands in the docs, as they are written."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.environments import ROOT


@pytest.fixture
def shell(tmp_path):
    """Runs commands in a folder that holds a copy of the examples."""
    (tmp_path / "examples").mkdir()
    for example in (ROOT / "examples").glob("*.py"):
        shutil.copy(example, tmp_path / "examples")
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}

    def shell(commands):
        done = subprocess.run(
            ["sh", "-ec", commands], cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return shell


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)


def test_the_contracts_demo(shell):
    output = shell("python examples/chaos_contracts_demo.py")
    assert "2/3 chaos contracts passed for 'fragile_agent'" in output
    assert "3/3 chaos contracts passed for 'patient_agent'" in output


def test_the_workflow_runs_the_pytest_example(shell, tmp_path):
    yaml = pytest.importorskip("yaml")
    workflow = yaml.safe_load((ROOT / "examples" / "github-actions.yml").read_text())
    *_, test, upload = workflow["jobs"]["chaos"]["steps"]
    assert "2 chaos test(s), 2 fault event(s), 2/2 passed their contracts" in shell(test["run"])
    assert len(list((tmp_path / upload["with"]["path"]).glob("*.json"))) == 4


def test_the_script_commands_in_the_docs(shell):
    (commands,) = blocks("scripts.md", "sh")
    output = shell(commands)
    assert "calls was 4.00x baseline, within 4x" in output
    assert "Planner -> forecast: tool_call, 4 times" in output


def test_the_custom_contract_in_the_docs(shell, tmp_path):
    check = """
from agentic_chaos import chaos_call, chaos_session, check_contracts
with chaos_session([]) as session:
    chaos_call(str)
print(check_contracts(session.to_report("one call"), "max_calls:0").summary())
"""
    (tmp_path / "custom.py").write_text(blocks("contracts.md", "python")[-1] + check)
    assert "[failed] max_calls: 1 calls (limit 0)" in shell("python custom.py")
