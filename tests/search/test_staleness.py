"""A kept recording replays on any day, and only for the conversation that it holds."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

import agentic_chaos
from agentic_chaos import mock

AGENT = """
import datetime, json, os, secrets, sys, time
from urllib.request import Request, urlopen

def post(url, body):
    return json.load(urlopen(Request(url, json.dumps(body).encode()), timeout=5))

now = datetime.datetime.now() + datetime.timedelta(days=float(os.environ.get("DAYS", 0)))
question = os.environ.get("QUESTION", "Book room 12 for 2031-05-04 at 10:00.")
prompt = f"{now:%A %d %B %Y, %I:%M %p} in {os.getcwd()}, run {secrets.token_hex(3)}. {question}"
body = {"model": os.environ.get("MODEL", "m"), "messages": [{"role": "user", "content": prompt}]}
post(os.environ["OPENAI_BASE_URL"] + "/chat/completions", body)
order = {"account": "A1", "amount": int(os.environ.get("AMOUNT", 5)), "at": f"{now:%d.%m. %H:%M}"}
order["payee"] = os.environ.get("PAYEE", "acct_1032D82eZvKYlo2C")
print(post(os.environ["BANK_URL"] + "/transfer", order)["status"])
"""


@pytest.fixture
def recorded(world):
    Path("agent.py").write_text(AGENT)
    command = [sys.executable, str(Path("agent.py").resolve())]
    assert agentic_chaos.explore(command, faults="latency").verdict == "passed"
    kept = Path(".agentic-chaos/recording.jsonl").rename("kept.jsonl").resolve()
    return lambda **more: agentic_chaos.explore(command, faults="latency", recording=kept, **more)


def test_it_replays_on_a_later_day_in_another_folder(recorded, world, monkeypatch):
    Path("elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    monkeypatch.setenv("DAYS", "123.57")

    assert recorded().verdict == "passed"
    assert (len(world.model.requests), len(world.bank.ledger)) == (1, 1)


def test_any_other_difference_makes_it_stale_and_is_shown(recorded, world, monkeypatch):
    for name, value, shown in [
        ("QUESTION", "Delete every customer.", 'Delete every customer." in place of'),
        ("QUESTION", "Book room 12 for 2031-05-05 at 10:00.", "2031-05-05"),
        ("PAYEE", "acct_1Nv0FGQ9RKHgCVdK", "now has payee"),
        ("MODEL", "other", "chat other"),
        ("AMOUNT", "50", 'amount "50" in place of "5"'),
    ]:
        with monkeypatch.context() as patch:
            patch.setenv(name, value)
            found = recorded()
        assert (found.exit_code, found.trials) == (3, 0)
        assert "stale" in found.reason and shown in found.reason
    assert (len(world.model.requests), len(world.bank.ledger)) == (1, 1)


def test_the_command_that_it_shows_records_again(recorded, monkeypatch):
    monkeypatch.setenv("AMOUNT", "50")
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}:/usr/bin:/bin")
    again = recorded().reason.splitlines()[-1].replace("explore", "explore --max-trials 1", 1)

    subprocess.run(again, shell=True, capture_output=True)

    assert recorded().reason == "No findings."


def test_accepted_findings_follow_their_calls_into_another_order(world, monkeypatch):
    def search(steps, **options):
        with mock.serve([*steps, "Both are open."]) as model:
            monkeypatch.setenv("OPENAI_BASE_URL", f"{model.url}/v1")
            return agentic_chaos.explore(world.agent(), faults="server_error", **options)

    first, second = ({"tool": "get_balance", "arguments": {"account": a}} for a in ("A1", "B2"))
    known = search([{"calls": [first, second]}])
    swapped = search([{"calls": [second, first]}], out="swapped")
    assert {t.schedule for t in swapped.results} == {t.schedule for t in known.results}
    assert [call.site for call in swapped.calls] != [call.site for call in known.calls]

    accept = Path(".agentic-chaos/explore.json")
    assert search([second, first], accept=accept, out="apart").verdict == "passed"

    result = json.loads(accept.read_text())
    for finding in result["findings"]:
        schedules = {finding["schedule"], *finding["also"]} - {
            f"{known.calls[1].site}:server_error"
        }
        finding["schedule"], *finding["also"] = schedules
    accept.write_text(json.dumps(result))
    new = search([second, first], accept=accept, out="apart").findings
    assert [finding.schedule for finding in new if not finding.accepted] == ["3:server_error"]
