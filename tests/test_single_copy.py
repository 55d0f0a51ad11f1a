"""What loads on first use stays one copy when `sys.modules` is put back."""

import pkgutil
import subprocess
import sys

import pytest

import agentic_chaos
from agentic_chaos.support.single_copy import is_kept

INNER = """
import pickle, pydantic, pytest
import agentic_chaos as ac
from agentic_chaos import chaos_call, drift, judges
from agentic_chaos.agents import get_active_tracker
from agentic_chaos.chaos import RateLimitStormError
from agentic_chaos.chaos.faults.registry import FAULT_REGISTRY
from agentic_chaos.chaos.session import chaos_session
from agentic_chaos.contracts.results import ContractViolationError
from agentic_chaos.judges import fidelity_session
from agentic_chaos.models import ChaosEvent

@pytest.mark.chaos("rate_limit_storm")
def test_marked():
    with pytest.raises(RateLimitStormError) as raised:
        chaos_call(int)
    assert type(pickle.loads(pickle.dumps(raised.value))) is RateLimitStormError

def test_state():
    with fidelity_session(ac.HeuristicJudge()), chaos_session("memory_corruption") as session:
        assert chaos_call(str, "text") != "text"
        assert judges.get_active_fidelity_session()
    [event] = session.events
    assert isinstance(event, ChaosEvent) and event.fidelity_score < 1
    assert isinstance(event, pydantic.BaseModel)
    assert pydantic.TypeAdapter(list[ChaosEvent]).validate_python([event]) == [event]
    assert issubclass(drift.DriftReport, pydantic.BaseModel)
    assert ac.FAULT_REGISTRY is FAULT_REGISTRY
    with ac.TopologyTracker() as tracker:
        assert get_active_tracker() is tracker
    with pytest.raises(ContractViolationError):
        ac.assert_contracts(session.to_report("r"), ["recovered_after_failure"])

def test_commands():
    from typer.testing import CliRunner
    from agentic_chaos.cli.main import app
    assert CliRunner().invoke(app, ["faults", "no_such_fault"]).exit_code == 2
"""
REWRITE = "import pytest; pytest.register_assert_rewrite('agentic_chaos')"
OUTER = f"""
import os, sys

def test_twice(pytester):
    assert "agentic_chaos.chaos" not in sys.modules and "pydantic" not in sys.modules
    pytester.makeconftest(os.environ.get("INNER_CONFTEST", ""))
    pytester.makepyfile(test_inner={INNER!r})
    for _ in range(2):
        pytester.runpytest("--chaos", "-p", "agentic_chaos.pytest_plugin").assert_outcomes(passed=3)
"""


def python(code):
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("rewritten", [False, True], ids=["editable", "wheel"])
def test_two_pytester_runs(rewritten, pytester, monkeypatch):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    if rewritten:  # As pytest does for every module of a plugin that came as a wheel.
        pytester.makeconftest(REWRITE)
        monkeypatch.setenv("INNER_CONFTEST", REWRITE)
    pytester.makepyfile(test_outer=OUTER)
    plugins = ("-p", "pytester", "-p", "agentic_chaos.pytest_plugin")
    pytester.runpytest_subprocess(*plugins).assert_outcomes(passed=1)


def test_names_imported_under_patch_dict_work_with_later_ones():
    python("""
import sys, agentic_chaos
from unittest.mock import patch
with patch.dict(sys.modules):
    from agentic_chaos import HeuristicJudge, chaos_session, fidelity_session
from agentic_chaos.chaos.inject import chaos_call
with fidelity_session(HeuristicJudge()), chaos_session("silent_degradation") as session:
    chaos_call(str, "text")
assert session.events[0].fidelity_score < 1
assert type(sys.modules["agentic_chaos.chaos"].__spec__.loader).__name__ == "SourceFileLoader"
""")


def test_a_reload_or_a_purge_gives_a_new_copy():
    python("""
import importlib, sys
from agentic_chaos import safety
first = safety.CircuitBreaker
second = importlib.reload(safety).CircuitBreaker
for name in [name for name in sys.modules if name.startswith("agentic_chaos")]:
    del sys.modules[name]
from agentic_chaos import CircuitBreaker
assert len({first, second, CircuitBreaker}) == 3
""")


def test_what_is_kept_holds_no_library_that_is_not():
    found = pkgutil.walk_packages(agentic_chaos.__path__, "agentic_chaos.")
    kept = [module.name for module in found if is_kept(module.name)]
    assert "agentic_chaos.chaos.context" in kept
    loaded = python(f"""
import sys, pydantic.main
had = set(sys.modules)
import {", ".join(kept)}
from agentic_chaos.support.single_copy import is_kept
print(*(name for name in set(sys.modules) - had if not is_kept(name)))
""")
    libraries = {name.partition(".")[0] for name in loaded.split()} - sys.stdlib_module_names
    assert {name for name in libraries if not name.startswith("_")} == {"agentic_chaos"}
    assert "asyncio" not in loaded.split()
