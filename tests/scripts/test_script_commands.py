import json
import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

from agentic_chaos import FAULT_REGISTRY
from agentic_chaos.agents import get_active_tracker
from agentic_chaos.cli.main import app
from agentic_chaos.contracts import CONTRACT_REGISTRY
from tests.support.reports import error, ok, report

PRELUDE = """
import os, sys, threading, time
from agentic_chaos import TopologyTracker, chaos_call

def ask(attempts=5):
    for _ in range(attempts):
        try:
            return chaos_call(str, "sunny", step_name="llm")
        except Exception:
            pass
"""
STORM = "--inject rate_limit_storm"


@pytest.fixture(autouse=True)
def in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def cli(line, script=None):
    if script is not None:
        Path("app.py").write_text(PRELUDE + script)
    return CliRunner().invoke(app, line.split(), catch_exceptions=False)


def saved(name):
    return json.loads(Path(name).read_text())


@pytest.mark.parametrize("group", ["chaos", "agent"])
def test_a_run_is_shown_judged_and_saved(group):
    result = cli(
        f"{group} run app.py {STORM} --contract no_unhandled_error --contract max_retries:3 "
        "--save out/chaos.json --save-contracts contracts.json --save-aios aios.json",
        "if __name__ == '__main__': print(ask())",
    )
    assert result.exit_code == 0
    assert result.stdout.startswith("sunny\n")
    assert result.stdout.count("llm: rate_limit_storm [errored]: ") == 3
    assert result.stdout.endswith(
        "Chaos Contracts\n"
        "  [passed] no_unhandled_error: no exception escaped\n"
        "  [passed] max_retries: step 'llm' was retried 3 times in a row (limit 3)\n"
        "2/2 contracts passed\n"
    )
    run = saved("out/chaos.json")
    assert (run["name"], len(run["calls"]), run["agent_topology"]) == ("app", 4, None)
    assert saved("contracts.json")["report_id"] == saved("aios.json")["id"] == run["id"]
    assert saved("aios.json")["status"] == "completed"


@pytest.mark.parametrize(
    ("script", "options", "code", "shown", "escaped", "status"),
    [
        ("sys.exit()", "", 0, "No faults triggered.", None, "completed"),
        ("ask(); sys.exit(0)", "--contract max_retries:2", 1, "0/1 contracts", None, "completed"),
        ("pass", "--contract recovered_after_failure", 1, "[inconclusive]", None, "completed"),
        (
            "ask(); sys.exit(7)",
            "--contract max_retries:0 --max-injections 1",
            7,
            "Script raised under chaos: SystemExit(7)",
            "SystemExit",
            "cancelled",
        ),
        ("sys.exit('no')", "", 1, "SystemExit('no')", "SystemExit", "failed"),
        ("chaos_call(str)", "", 1, "app.py:11 in <module>", "RateLimitStormError", "failed"),
        ("def (", "", 1, "Script raised under chaos: SyntaxError", "SyntaxError", "failed"),
        ("raise KeyboardInterrupt", "", 130, "KeyboardInterrupt", "KeyboardInterrupt", "failed"),
        ("ask()", "--max-injections 1", 1, "Chaos aborted: max_injections", None, "cancelled"),
        ("ask()", "--max-failure-rate 0.5 --min-calls 2", 1, "max_failure_rate", None, "cancelled"),
        ("ask()", "--dry-run", 0, "llm: rate_limit_storm [would_inject]", None, "completed"),
    ],
)
def test_how_it_ends(script, options, code, shown, escaped, status):
    result = cli(f"chaos run app.py {STORM} {options} --save r.json --save-aios a.json", script)
    assert result.exit_code == code
    assert shown in result.stdout
    assert (saved("r.json")["unhandled_error"] or {}).get("type") == escaped
    assert saved("a.json")["status"] == status


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (f"gone.py {STORM}", "not found"),
        ("app.py", "exactly one"),
        (f"app.py {STORM} --profile p", "exactly one"),
        ("app.py --inject nope", "Unknown fault 'nope'"),
        ("app.py --inject ,", "at least one fault"),
        ("app.py --inject unknown_tool", "agentic-chaos run"),
        ("app.py --profile p", "chaos.toml"),
        (f"app.py {STORM} --max-cost-usd 0", "max_cost_usd"),
        (f"app.py {STORM} --contract max_retries", "Invalid parameters"),
        (f"app.py {STORM} --baseline app.py", "The baseline app.py is cut short or is not JSON"),
        (f"app.py {STORM} --save app.py/report.json", "Cannot write"),
        (f"app.py {STORM} --save app.py", "something else"),
        (f"app.py {STORM} --save a.json --save-aios ./a.json", "something else"),
    ],
)
def test_bad_input_stops_it_before_the_script_runs(arguments, cause):
    result = cli(f"chaos run {arguments}", "print('it ran')")
    (line,) = result.output.splitlines()
    assert result.exit_code == 1
    assert cause in line


@pytest.mark.parametrize(
    ("line", "code"),
    [
        ("chaos run --help", 0),
        ("agent run --help", 0),
        ("contracts check --help", 0),
        ("chaos run", 2),
        ("agent run app.py --framework other", 2),
        ("contracts check r.json", 2),
    ],
)
def test_help_and_usage_errors(line, code):
    assert cli(line).exit_code == code


def test_a_profile():
    Path("my.toml").write_text("[profiles.p]\nfaults = ['auth_error']")
    result = cli("agent run app.py --profile p --profile-file my.toml", "ask(1)")
    assert "llm: auth_error [errored]" in result.stdout


def test_the_script_runs_as_python_would_run_it():
    Path("sub").mkdir()
    Path("sub/beside_the_script.py").write_text("WORD = 'found'")
    Path("sub/main.py").write_text(
        "import os, sys, beside_the_script\n"
        "print(beside_the_script.WORD, sys.argv[1:])\n"
        "os.chdir('sub')\n"
    )
    before, here = (list(sys.argv), list(sys.path)), Path.cwd()
    result = cli(f"chaos run sub/main.py {STORM} --save r.json -- --save mine")
    assert result.stdout.startswith("found ['--save', 'mine']\n")
    assert (sys.argv, sys.path) == before
    assert (here / "r.json").exists()


def test_threads_are_reached_and_waited_for():
    script = """
from concurrent.futures import ThreadPoolExecutor
sys.idle_pool = ThreadPoolExecutor(1)
sys.idle_pool.submit(ask, 1).result()
threading.Timer(0.05, ask, [1]).start()
"""
    cli(f"chaos run app.py {STORM} --save r.json", script)
    vars(sys).pop("idle_pool").shutdown()
    assert len(saved("r.json")["chaos_events"]) == 2


@pytest.mark.parametrize("group", ["chaos", "agent"])
def test_the_topology_is_saved_and_the_tracker_cleared(group):
    script = "TopologyTracker().record_edge('Planner', 'Coder', message_type='handoff')"
    result = cli(f"{group} run app.py {STORM} --save r.json", script)
    assert [n["name"] for n in saved("r.json")["agent_topology"]["nodes"]] == ["Planner", "Coder"]
    assert ("Planner -> Coder: handoff" in result.stdout) is (group == "agent")
    assert get_active_tracker() is None


def test_the_scripts_text_stays_text_and_its_secrets_stay_out(monkeypatch):
    monkeypatch.setenv("SERVICE_TOKEN", "canary-0123456789")
    script = "ask(); raise ValueError('[/red]\\x1b[2J\\udce9' + os.environ['SERVICE_TOKEN'])"
    result = cli(
        f"chaos run app.py {STORM} --contract no_unhandled_error "
        "--save r.json --save-contracts c.json --save-aios a.json",
        script,
    )
    assert r"unhandled ValueError: [/red]\x1b[2J" in result.stdout
    everything = result.stdout + str([saved(name) for name in ("r.json", "c.json", "a.json")])
    assert "canary" not in everything
    assert "\x1b" not in everything


def test_a_dry_run_is_a_later_runs_baseline():
    cli(f"chaos run app.py {STORM} --dry-run --save baseline.json", "ask()")
    judging = (
        "--baseline baseline.json "
        "--contract max_cost_impact:2,metric=calls --contract full_topology_traversal"
    )
    live = cli(f"chaos run app.py {STORM} --save chaos.json {judging}")
    later = cli(f"contracts check chaos.json {judging} --save verdicts.json")
    assert (live.exit_code, later.exit_code) == (1, 1)
    assert live.stdout.endswith(later.stdout)
    assert [each["status"] for each in saved("verdicts.json")["results"]] == ["failed", "passed"]


@pytest.mark.parametrize(
    ("arguments", "code", "shown"),
    [
        ("r.json --contract max_retries:1", 0, "1/1 contracts passed"),
        ("r.json --contract max_retries:0", 1, "0/1 contracts passed"),
        ("r.json --contract nope", 1, "Unknown contract"),
        ("gone.json --contract max_retries:1", 1, "gone.json"),
        ("r.json --contract max_retries:1 --baseline gone.json", 1, "baseline gone.json"),
        ("r.json --contract max_retries:1 --save r.json", 1, "something else"),
    ],
)
def test_checking_a_saved_report(arguments, code, shown):
    Path("r.json").write_text(json.dumps(report(error("a"), ok("a"))))
    result = cli(f"contracts check {arguments}")
    assert result.exit_code == code
    assert shown in result.stdout


def test_the_lists():
    assert cli("chaos list-faults").stdout.splitlines() == [
        f"- {n}" for n in sorted(FAULT_REGISTRY)
    ]
    listed = cli("contracts list").stdout
    assert all(f"{name} ({kind.__name__})" in listed for name, kind in CONTRACT_REGISTRY.items())
    assert "Parameters: n (required), step" in listed
