"""What only a fork or virtual time shows is no finding, however few fresh starts there are."""

import sys
from pathlib import Path

import pytest

import agentic_chaos
from agentic_chaos.search import search
from agentic_chaos.trials.observer import Observer

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="runs start afresh elsewhere")

LIBRARY = """
import os, time
born = os.getpid()
def is_a_fork():
    return os.getpid() != born
def naps_for_real():
    began = time.clock_gettime(time.CLOCK_MONOTONIC)
    time.sleep(0.3)
    return time.clock_gettime(time.CLOCK_MONOTONIC) - began > 0.2
"""
AGENT = """
import json, os, sys, urllib.request
import library

def read(account):
    return json.load(urllib.request.urlopen(f"{os.environ['BANK_URL']}/balance?account={account}"))

for account in ("A1", "B2"):
    try:
        print(read(account))
    except OSError:
        if account == "A1":
            assert eval(sys.argv[1])
        else:
            assert eval(sys.argv[2])
        print(read(account))
"""


@pytest.fixture
def explore(world, monkeypatch):
    (packages := Path("site-packages")).mkdir()
    (packages / "library.py").write_text(LIBRARY)
    monkeypatch.setenv("PYTHONPATH", str(packages.resolve()))
    Path("agent.py").write_text(AGENT)
    return lambda *after_errors, **options: agentic_chaos.explore(
        [sys.executable, "agent.py", *after_errors], faults="server_error", jobs=1, **options
    )


@pytest.fixture
def slow_starts(monkeypatch):
    """As for a framework that takes seconds to import."""
    monkeypatch.setattr(search, "FRESH_START_SECONDS", 1e-9)


@pytest.mark.parametrize("holds", ["not library.is_a_fork()", "library.naps_for_real()"])
def test_an_artefact_is_no_finding(explore, slow_starts, holds):
    found = explore(holds, holds)

    assert (found.verdict, found.findings) == ("inconclusive", ())
    assert [each.schedule for each in found.inconclusive] == ["0:server_error", "1:server_error"]
    assert all("It showed crash once" in each.reason for each in found.inconclusive)


def test_an_artefact_of_forking_is_told_from_a_true_finding_beside_it(explore):
    found = explore("1 / 0", "not library.is_a_fork()")

    assert [(each.schedule, each.confirmed) for each in found.findings] == [
        ("0:server_error", True)
    ]


def test_a_finding_is_told_before_the_last_trial_ends(world):
    events = []

    class Listener(Observer):
        def found(self, symptom, schedule):
            events.append(symptom.kind)

        def ended(self, *, failed):
            events.append("trial")

    found = agentic_chaos.explore(world.agent(), observer=Listener(), jobs=1, max_trials=25)

    told = [each for each in events if each != "trial"]
    assert set(told) == {each.kind for each in found.findings}
    assert events.index(told[0]) < 10
