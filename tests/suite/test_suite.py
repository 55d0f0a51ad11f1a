"""`explore -- pytest` searches each test that makes calls, and its assertions are the check."""

import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

import agentic_chaos
from agentic_chaos import mock
from agentic_chaos.mock import bank
from tests.support.running import CHAOS

AGENT = """
import json, os
from urllib.request import Request, urlopen

def fetch(url, body=None):
    with urlopen(Request(url, body and json.dumps(body).encode()), timeout=5) as reply:
        return json.load(reply)

def ask(text):
    body = {"model": "m", "messages": [{"role": "user", "content": text}]}
    reply = fetch(os.environ["OPENAI_BASE_URL"] + "/chat/completions", body)
    return reply["choices"][0]["message"]["content"] or ""

def ask_with_care(text):
    for _ in range(3):
        try:
            return ask(text) or 1 / 0
        except Exception as error:
            failure = error
    return f"No answer: {failure}"
"""
TESTS = """
import os, pytest
from urllib.request import Request, urlopen
import agent

BANK = os.environ["BANK_URL"]
print("This module is being imported.")

@pytest.fixture(scope="session")
def funded():
    urlopen(Request(BANK + "/transfer", b'{"account": "A1", "amount": 1}')).read()

def test_adding():
    assert 1 + 1 == 2

@pytest.mark.parametrize("word", ["a/b, c"])
def test_careless(funded, word):
    assert word in agent.ask(word)

def test_careful(funded):
    answer = agent.ask_with_care("Paris")
    assert "Paris" in answer
    assert b"1249" in urlopen(BANK + "/balance?account=A1").read()

@pytest.mark.xfail
def test_known_to_fail():
    assert not agent.ask("Rome")
"""
CARELESS, CAREFUL = "test_it.py::test_careless[a/b, c]", "test_it.py::test_careful"
PYTEST = [sys.executable, "-m", "pytest", "-W", "error::pytest.PytestAssertRewriteWarning"]


@pytest.fixture
def ledger(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("agent.py").write_text(AGENT)
    Path("test_it.py").write_text(TESTS)
    with mock.serve() as model, bank.serve() as service:
        variables = {"BANK_URL": service.url}
        for name, value in (model.environment | variables).items():
            monkeypatch.setenv(name, value)
        yield service.ledger


def test_each_test_is_searched_alone_and_named(ledger):
    faults = "empty_reply,server_error,outage"
    found = agentic_chaos.explore(PYTEST, faults=faults, write_tests="found/test_found.py")

    assert {t.schedule: [f.kind for f in t.findings] or t.outcome for t in found.results} == {
        f"{CARELESS}/1:empty_reply": ["silent_wrong"],
        f"{CARELESS}/1:server_error": ["crash"],
        f"{CARELESS}/1:outage": "stopped",
        f"{CAREFUL}/1:empty_reply": "right",
        f"{CAREFUL}/1:server_error": "right",
        f"{CAREFUL}/1:outage": "stopped",
    }, (found.reason, found.inconclusive)
    assert [(each.test, each.where) for each in found.findings] == [(CARELESS, "agent.py:6")] * 2
    assert len(ledger) == 1

    again = subprocess.run(
        found.findings[0].replay.replace("agentic-chaos", " ".join(CHAOS), 1),
        shell=True,
        capture_output=True,
        text=True,
    )
    assert (
        again.returncode == 1
        and "its test failed: assert 'a/b, c' in" in again.stderr + again.stdout
    )

    subprocess.run([*CHAOS, "report", ".agentic-chaos/explore.json", "--junit", "j.xml"])
    suites = ElementTree.parse("j.xml").getroot()
    assert {suite.get("name"): suite.get("failures") for suite in suites} == {
        CARELESS: "2",
        CAREFUL: "0",
    }


def test_a_kept_suite_accepts_its_findings_and_wants_a_test_named(ledger):
    command = [*PYTEST, "test_it.py"]
    agentic_chaos.explore(command, faults="empty_reply")
    kept = {"recording": ".agentic-chaos/recording.jsonl", "accept": ".agentic-chaos/explore.json"}

    found = agentic_chaos.explore(command, faults="empty_reply", out="again", **kept)

    assert (found.verdict, [each.accepted for each in found.findings]) == ("passed", [True])
    with pytest.raises(ValueError, match="Name one of the recording's tests"):
        agentic_chaos.replay("1:empty_reply", command)


def test_trials_do_not_collect_again(ledger):
    forked = agentic_chaos.explore(PYTEST, faults="latency")
    fresh = agentic_chaos.replay(forked.results[0].schedule, PYTEST).trial

    assert "imported" in fresh.stdout
    assert [trial.stdout for trial in forked.results if "imported" in trial.stdout] == []


FIXTURES = """
import os, pytest, agent

@pytest.fixture(scope="module")
def answer():
    return agent.ask("Oslo")

@pytest.fixture
def funded():
    agent.fetch(os.environ["BANK_URL"] + "/transfer", {"account": "A1", "amount": 1})

def test_only_its_fixture_asks(answer):
    assert "Oslo" in answer

def test_it_asks_the_same(funded):
    assert "Oslo" in agent.ask_with_care("Oslo")
"""


def test_a_fixtures_agent_is_searched_and_its_set_up_is_spared(ledger):
    Path("test_it.py").write_text(FIXTURES)

    found = agentic_chaos.explore(PYTEST, faults="server_error")

    assert {trial.schedule: trial.outcome for trial in found.results} == {
        "test_it.py::test_only_its_fixture_asks/0:server_error": "failed",
        "test_it.py::test_it_asks_the_same/1:server_error": "right",
    }
