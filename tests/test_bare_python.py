"""What runs inside the agent works in an interpreter that has nothing installed."""

import subprocess
import sys
import venv
from pathlib import Path

import pytest

import agentic_chaos
from agentic_chaos.chaos.selection import fits
from tests.support.running import TELLER, world_in

PACKAGE = Path(agentic_chaos.__file__).parent
INSIDE = """
    *.py agents/*.py chaos/**/*.py support/*.py verdict/**/*.py protocols/**/*.py
    intercept/*.py intercept/libraries/*.py intercept/mcp/*.py in_agent/*.py in_agent/link/*.py
    in_agent/virtual/*.py ../agentgauntlet/*.py
"""
# These need a library, and load only once the agent has imported it or has asked for a report.
ON_DEMAND = {
    "agentic_chaos.in_agent.pytest_hooks",
    "agentic_chaos.chaos.reporting",
    "agentic_chaos.intercept.libraries.aiohttp_door",
    "agentic_chaos.intercept.libraries.aiohttp_response",
    "agentic_chaos.intercept.mcp.client_door",
}
WRAPPED = """
import agentgauntlet, agentic_chaos
agentgauntlet.init()
read()
try:
    print(agentic_chaos.wrap_tool(str.title, tool_name="title")("a long enough answer"))
except agentic_chaos.chaos.ChaosFaultError:
    pass
agentgauntlet.mark_success()
"""


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    home = tmp_path_factory.mktemp("bare")
    venv.create(home, symlinks=True)
    bare = str(home / "bin" / "python")
    assert subprocess.run([bare, "-c", "import pydantic"], capture_output=True).returncode
    return bare


def test_every_module_imports(python):
    paths = (path.resolve() for pattern in INSIDE.split() for path in PACKAGE.glob(pattern))
    parts = (path.relative_to(PACKAGE.resolve().parent).with_suffix("").parts for path in paths)
    modules = (
        {".".join(each).removesuffix(".__init__") for each in parts}
        - ON_DEMAND
        - {"agentgauntlet.__main__"}
    )
    assert "agentic_chaos.in_agent.virtual.clock" in modules
    subprocess.run(
        [python, "-c", f"import {', '.join(sorted(modules))}"], cwd=PACKAGE.parent, check=True
    )


def test_a_search_finds_what_it_finds_in_a_full_environment(python, tmp_path):
    def outcomes(interpreter):
        faults = "stall,rate_limit,malformed_tool_args"
        with world_in(tmp_path) as world:
            world.chaos("explore", "--faults", faults, "--", interpreter, TELLER[1], "patient")
            results = world.saved(".agentic-chaos/explore.json")["results"]
        return {trial["schedule"]: trial["outcome"] for trial in results}

    found = outcomes(python)
    assert (found["0:stall"], found["0:rate_limit"]) == ("failed", "right")
    assert found == outcomes(sys.executable)


def test_faults_in_code_fire(python, tmp_path):
    registry = agentic_chaos.FAULT_REGISTRY
    faults = ",".join(name for name, kind in registry.items() if fits(kind(), "call"))
    with world_in(tmp_path) as world:
        _, script = world.script(WRAPPED)
        world.chaos("explore", "--faults", faults, "--", python, script)
        results = world.saved(".agentic-chaos/explore.json")["results"]
    in_code = {each["schedule"]: each["ending"] for each in results if each["schedule"][0] == "1"}
    assert {"1:tool_failure", "1:memory_corruption"} <= in_code.keys()
    assert set(in_code.values()) == {"exited 0"}
