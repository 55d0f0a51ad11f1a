"""pytest as the command: when each test runs, and one test alone."""

import sys

import pytest

from agentic_chaos.process.agent import Agent
from agentic_chaos.process.launcher import Launcher
from tests.support.launching import CALL, finish

SUITE = """
import os, pytest
from calls import call
print("collecting in", COLLECTOR := os.getpid())
def test_right(tmp_path):
    print("forked" if COLLECTOR != os.getpid() else "fresh")
    assert call("one") == "ok" and "PYTEST_ADDOPTS" not in os.environ
def test_wrong():
    assert call("two") == "other" or CLEAN
def test_broken():
    return None if CLEAN else {}[call("three")]
@pytest.mark.skip
def test_skipped(): ...
CLEAN = "profile" in os.environ["AGENTIC_CHAOS_HOOKS"]
"""


def suite_in(folder, source=SUITE):
    (folder / "calls.py").write_text(CALL)
    (folder / "test_it.py").write_text(source)
    return Agent(
        (sys.executable, "-m", "pytest", "-W", "error", "-p", "no:asyncio"), cwd=str(folder)
    )


@pytest.mark.parametrize("level", ["private", "confined"])
def test_each_test_runs_alone_in_a_fork_made_after_collection(tmp_path, monkeypatch, level):
    monkeypatch.setenv("AGENTIC_CHAOS_SANDBOX", level)
    monkeypatch.delenv("PYTEST_ADDOPTS", raising=False)
    with Launcher(suite_in(tmp_path)) as launcher:
        clean = finish(launcher, test="", profile=True, sandbox="real")
        assert (clean.exit_code, clean.effects, clean.changes) == (0, (), ()), clean.stderr
        names = dict.fromkeys(name.rpartition("_")[2] for _, name in clean.tests)
        assert list(names) == ["", "right", "wrong", "broken", "skipped"]
        assert clean.skipped_tests == {"test_it.py::test_skipped"}
        assert launcher.warm(clean, after_collection=True) is None

        def alone(name, fork=True):
            return finish(launcher, test=f"test_it.py::test_{name}", sandbox="trial", fork=fork)

        right, fresh = alone("right"), alone("right", fork=False)
        assert (right.exit_code, right.marked, right.effects) == (0, (True, ""), ())
        assert "forked" in right.stdout and "fresh" in fresh.stdout and fresh.marked == (True, "")
        assert alone("wrong").marked[0] is False
        assert alone("broken").crash[:3] == ("KeyError", "'ok'", ("test_it.py:11",))


def test_ctrl_c_ends_a_test_with_no_mark(tmp_path):
    with Launcher(suite_in(tmp_path, "def test_it(): raise KeyboardInterrupt")) as launcher:
        ending = finish(launcher, test="test_it.py::test_it")
    assert (ending.exit_code, ending.marked, ending.crash) == (-2, None, None)


def test_calls_during_collection_are_never_made_by_a_warm_process(tmp_path):
    with Launcher(suite_in(tmp_path, SUITE + "call('early')")) as launcher:
        clean = finish(launcher, test="", profile=True)
        assert "calls are made while" in launcher.warm(clean, after_collection=True)
