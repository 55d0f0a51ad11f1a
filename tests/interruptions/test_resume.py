"""An agent is interrupted at each call and resumed, and its two lives are judged as one."""

import shlex
import subprocess
import sys
from pathlib import Path

import pytest

import agentic_chaos
from agentic_chaos import mock
from agentic_chaos.mock import bank

PAYER = [sys.executable, str(Path(__file__).with_name("payer.py"))]
FAULTS = "cancel,kill,kill_after_commit"


@pytest.fixture
def search(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with mock.serve() as model, bank.serve() as service:
        for name, value in (model.environment | {"BANK_URL": service.url}).items():
            monkeypatch.setenv(name, value)

        def search(habits, then="", faults=FAULTS, **options):
            command = [*PAYER, *habits.split()]
            resume = shlex.join([*command, *then.split()])
            found = agentic_chaos.explore(command, resume=resume, faults=faults, **options)
            assert (len(service.ledger), found.live_calls) == ("local" not in habits, 0)
            return found

        yield search


def not_right(found):
    return {
        trial.schedule: " ".join(each.kind for each in trial.findings) or trial.outcome
        for trial in found.results
        if trial.outcome != "right"
    }


def at(call, kind, *faults):
    return {f"{call}:{fault}": kind for fault in faults or FAULTS.split(",")}


@pytest.mark.parametrize(
    ("habits", "then", "expected"),
    [
        ("lasting", "", {}),
        ("lasting forgets", "", {}),
        ("lasting local", "", {}),
        ("lasting local forgets", "", {}),
        ("lasting leases", "", {}),
        ("", "", at(1, "duplicate_side_effect", "cancel", "kill_after_commit")),
        ("timed", "", at(1, "duplicate_side_effect", "cancel", "kill_after_commit")),
        ("lasting nudges", "", at(1, "invalid_history cannot_resume")),
        ("lasting", "must-exist", at(0, "stopped", "cancel", "kill")),
    ],
)
def test_each_way_of_resuming_is_judged(search, habits, then, expected):
    found = search(habits, then)

    assert (not_right(found), found.trials) == (expected, 7)


def test_a_lock_that_outlives_its_process_keeps_it_from_resuming(search):
    (finding,) = search("lasting locks", faults="kill").findings

    assert (finding.kind, finding.schedule) == ("cannot_resume", "0:kill")
    assert "FileExistsError" in finding.detail and finding.where.startswith("payer.py:")
    assert [line.code for line in finding.frames] == ["LOCK.touch(exist_ok=False)"]


def test_a_local_write_is_repeated_by_a_life_that_starts_at_the_tool(search):
    (finding,) = search("local", faults="kill_after_commit").findings

    assert "again when the agent was resumed, so ledger.txt also has" in finding.detail


def test_a_finding_shows_both_lives_and_becomes_a_test(search):
    found = search("", faults="kill_after_commit", write_tests="test_found.py")

    (finding,), (trial,) = found.findings, found.results
    assert "again when it was resumed" in finding.detail and "outlives" in finding.advice
    assert any("uuid.uuid4()" in line.code for line in finding.lines)
    assert [(row.index, row.life) for row in trial.timeline] == [(1, None), (2, 2), (3, 2)]
    tested = subprocess.run([sys.executable, "-m", "pytest", "-q"], capture_output=True, text=True)
    assert "duplicate_side_effect: POST /transfer landed 2 times" in tested.stdout


def test_a_second_fault_hits_the_resumed_life(search):
    found = search("lasting brittle", faults="kill,server_error", depth=2)

    assert [(each.kind, each.schedule) for each in found.findings] == [
        ("crash", "1:kill,2:server_error")
    ]


def test_a_kill_needs_a_way_to_resume():
    with pytest.raises(ValueError, match="kill needs --resume"):
        agentic_chaos.explore(PAYER, faults="kill")


CHAT = """
import json, os, sys, urllib.request
for line in sys.stdin:
    body = json.dumps({"model": "m", "messages": [{"role": "user", "content": line}]}).encode()
    reply = urllib.request.urlopen(os.environ["OPENAI_BASE_URL"] + "/chat/completions", body)
    print(json.load(reply)["choices"][0]["message"]["content"].strip(), flush=True)
"""


def test_a_resumed_chat_gets_its_input_from_the_turn_that_was_interrupted(search):
    Path("chat.py").write_text(CHAT)
    command = [sys.executable, "chat.py"]

    found = agentic_chaos.explore(
        command, resume=shlex.join(command), faults="kill", stdin="Oslo\nRome\nBern\n"
    )

    said = [[line.split()[-1] for line in trial.stdout.splitlines()] for trial in found.results]
    assert (found.verdict, said) == ("passed", [["Oslo", "Rome", "Bern"]] * 3)
