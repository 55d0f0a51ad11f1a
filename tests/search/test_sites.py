"""A default search tries few of a loop's calls, and finds what trying all of them finds."""

import sys
from pathlib import Path

import pytest

import agentic_chaos
from agentic_chaos import mock

AUDITOR = Path(__file__).with_name("auditor.py")
BUGS = ["early", "middle", "late", "once, by another line", "once, by another call"]


@pytest.fixture
def audit(world, monkeypatch):
    def search(bug, pages=9, faults="server_error", **options):
        steps = [{"tool": "look", "arguments": {"page": n}} for n in range(pages)]
        with mock.serve([*steps, "All in order."]) as model:
            monkeypatch.setenv("OPENAI_BASE_URL", f"{model.url}/v1")
            command = [sys.executable, AUDITOR, bug, str(pages)]
            return agentic_chaos.explore(command, faults=faults, **options)

    return search


def causes(found):
    return [(each.kind, each.where, each.advice) for each in found.findings]


@pytest.mark.parametrize("bug", BUGS)
def test_the_default_search_finds_what_an_exhaustive_one_does(audit, bug):
    default, exhaustive = audit(bug), audit(bug, exhaustive=True)

    assert [each.kind for each in default.findings] == ["crash"]
    assert causes(default) == causes(exhaustive)
    assert (default.exhaustive, exhaustive.exhaustive) == (False, True)
    assert default.trials <= 9 and exhaustive.trials == 19


def test_a_longer_loop_adds_no_trial_and_the_result_says_what_was_passed_over(audit):
    found = audit("none", pages=40)

    tried = [int(each.schedule.partition(":")[0]) for each in found.results]
    assert (found.verdict, tried) == ("passed", [0, 1, 40, 41, 78, 79, 80])
    assert [call.alike for call in found.calls] == [0, 1] * 40 + [2]
    assert any("74 calls got no fault" in each for each in found.unseen)


def test_an_endless_loop_is_sat_through_once(audit):
    found = audit("none", pages=2, faults="tool_loop")

    assert [each.schedule for each in found.results] == ["0:tool_loop"]
    assert [each.kind for each in found.findings] == ["unbounded_loop"]


def test_a_loop_that_the_agent_ends_is_begun_at_each_call(world):
    found = agentic_chaos.explore(world.agent("sound"), faults="tool_loop")

    assert [each.schedule for each in found.results] == [f"{n}:tool_loop" for n in (0, 2, 4)]


def test_a_finding_stays_accepted_when_the_sample_moves_along_its_loop(audit):
    known = audit("middle")

    longer = audit("middle", pages=15, accept=".agentic-chaos/explore.json", out="longer")

    assert longer.findings[0].schedule != known.findings[0].schedule
    assert longer.verdict == "passed"


def test_a_bug_accepted_at_one_step_does_not_cover_a_new_one_at_another(audit):
    audit("once, by another line")

    found = audit("twice, by other lines", accept=".agentic-chaos/explore.json", out="edited")

    assert (found.verdict, found.findings[0].schedule) == ("failed", "13:server_error")


ODD_ONE_OUT = """
import os, sys, urllib.request
for n in range(9):
    tries, headers = 1, {"Idempotency-Key": f"pay-{n}"} if sys.argv[1:] != [str(n)] else {}
    if n != 2 or sys.argv[1:]:
        tries = 3
    body = b'{"account": "A1", "amount": %d}' % (n + 1)
    request = urllib.request.Request(os.environ["BANK_URL"] + "/transfer", body, headers)
    for left in reversed(range(tries)):
        try:
            urllib.request.urlopen(request, timeout=5).close()
            break
        except OSError:
            if not left:
                raise
print("paid")
"""


@pytest.mark.parametrize("words", [[], ["2"]], ids=["skips a line", "lacks a key"])
def test_the_one_call_that_lacks_what_the_others_have_is_tried(world, words):
    Path("payer.py").write_text(ODD_ONE_OUT)

    found = agentic_chaos.explore([sys.executable, "payer.py", *words], faults="server_error")

    tried = [int(each.schedule.partition(":")[0]) for each in found.results]
    assert tried == [0, 1, 2, 5, 8]
