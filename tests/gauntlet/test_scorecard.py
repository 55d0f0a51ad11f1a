import os
import re
import subprocess
import sys

import pytest
import requests

import agentgauntlet
from agentgauntlet import STATE
from tests.support.environments import ROOT

TITLE = "AgentGauntlet Post-Mortem Scorecard"


def rows(output):
    table = output.rpartition(TITLE)[2].splitlines()
    return dict(re.split(r"  +", line.strip()) for line in table if "  " in line.strip())


def python(*arguments, **environment):
    command = [sys.executable, *map(str, arguments)]
    options = {"env": os.environ | environment, "encoding": "utf-8", "timeout": 120}
    return subprocess.run(command, capture_output=True, **options)


@pytest.fixture
def sabotaged_call(service):
    agentgauntlet.init(blast_radius={"mutator": 1})
    return lambda: requests.get(service.url)


def test_the_last_mark_decides(sabotaged_call, capsys):
    sabotaged_call()
    with agentgauntlet.run() as state:
        sabotaged_call()
        agentgauntlet.mark_failure()
        agentgauntlet.mark_success()
    card = rows(capsys.readouterr().out)
    assert (state.task_result, state.task_reason) == ("success", None)
    assert card["Total Chaos Events Injected"] == "1"
    assert (card["Task Outcome"], card["Resilience Score"]) == ("✅ success", "100%")


def test_an_escaping_exception_is_a_failure_and_blames_the_latest_event(sabotaged_call, capsys):
    with pytest.raises(ValueError), agentgauntlet.run():
        sabotaged_call()
        sabotaged_call()
        raise ValueError("bad \x1b[2J balance")
    card = rows(capsys.readouterr().out)
    assert STATE.crashed and [event["fatal"] for event in STATE.events] == [False, True]
    assert card["Task Outcome"] == r"❌ failure (unhandled ValueError: bad \x1b[2J balance)"
    assert card["Resilience Score"] == "0%"


@pytest.mark.parametrize("ending", [SystemExit(0), KeyboardInterrupt()])
def test_a_clean_exit_is_no_crash(sabotaged_call, capsys, ending):
    with pytest.raises(type(ending)), agentgauntlet.run():
        sabotaged_call()
        raise ending
    output = capsys.readouterr().out
    assert (STATE.crashed, rows(output)["Resilience Score (unverified)"]) == (False, "100%")
    assert "No task outcome reported" in output


@pytest.mark.parametrize(("calls", "why"), [(0, "No call was seen"), (2, "2 calls seen")])
def test_a_run_with_no_events_is_not_tested(service, capsys, calls, why):
    agentgauntlet.init(0)
    requests.get(service.url)
    with agentgauntlet.run():
        for _ in range(calls):
            requests.get(service.url)
        agentgauntlet.mark_success()
    output = capsys.readouterr().out
    assert rows(output)["Resilience Score"] == "not tested"
    assert why in output and "100%" not in output


AGENT = """
import sys, threading, requests, agentgauntlet
agentgauntlet.init(blast_radius={"mutator": 1})
def task():
    return [requests.get(sys.argv[1]).json() for _ in range(3)]
"""


@pytest.mark.parametrize(
    ("crash", "exit_code"),
    [("1 / 0", 1), ("threading.Thread(target=lambda: 1 / 0).start()", 0)],
    ids=["main thread", "other thread"],
)
def test_without_run_a_crash_is_scored_at_exit(service, crash, exit_code):
    ended = python("-c", f"{AGENT}task()\n{crash}", service.url)
    card = rows(ended.stdout)
    assert ended.returncode == exit_code and "ZeroDivisionError" in ended.stderr
    assert card["Agent Recoveries (process survived)"] == "2"
    assert card["Fatal Failures"] == "1 (Failed on: mutator)"
    assert card["Resilience Score (unverified)"] == "66%"


def test_one_scorecard_is_printed_whatever_the_terminal_can_encode(service):
    script = f"{AGENT}with agentgauntlet.run(): task(); agentgauntlet.mark_success()"
    ended = python("-c", script, service.url, PYTHONIOENCODING="ascii")
    assert (ended.returncode, ended.stderr, ended.stdout.count(TITLE)) == (0, "", 1)


def test_in_process_it_loads_only_the_standard_library():
    script = (
        "import sys; before = set(sys.modules); import agentgauntlet; agentgauntlet.init()\n"
        "loaded = {name.split('.')[0] for name in set(sys.modules) - before}\n"
        "print(*sorted(loaded - sys.stdlib_module_names))"
    )
    assert python("-c", script).stdout.split() == ["agentgauntlet", "agentic_chaos"]


@pytest.mark.parametrize(("mark", "exit_code"), [("mark_success()", 0), ("mark_failure('odd')", 1)])
def test_under_agentic_chaos_run_the_marks_are_the_check(service, mark, exit_code):
    script = f"{AGENT}with agentgauntlet.run(): requests.get(sys.argv[1]); print(task()); "
    run = ("-m", "agentic_chaos.cli.main", "run", "--at", "0:server_error", "--", sys.executable)
    ended = python(*run, "-c", f"{script}agentgauntlet.{mark}", service.url)
    assert ended.returncode == exit_code, ended.stderr
    assert ended.stdout.count("'balance': 1250.5, 'frozen': False") == 3
    assert TITLE not in ended.stdout and "CHAOS EVENT" not in ended.stdout


def test_the_example_is_right_without_chaos():
    ended = python(ROOT / "examples" / "basic_agent.py")
    assert (ended.returncode, ended.stdout) == (0, "Your balance is 1250.5\n")


def test_with_chaos_the_example_is_wrong_and_does_not_crash():
    ended = python(ROOT / "examples" / "basic_agent.py", "--chaos", PYTHONIOENCODING="utf-8")
    card = rows(ended.stdout)
    assert ended.returncode == 0
    assert card["Task Outcome"] == "❌ failure (reported 12505.0 vs 1250.5)"
    assert card["Resilience Score"] == "0%"
