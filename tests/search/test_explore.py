import json
import os
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import agentic_chaos
from tests.support.raw_server import RawServer, reply

ONE_PAYMENT = [{"account": "A1", "amount": 100}]


def test_a_whole_search_reports_in_the_documented_shape_and_pays_once(world):
    done = world.explore()
    result = world.result
    assert done.returncode == 1
    assert (result["format"], result["verdict"], result["exhausted"]) == (1, "failed", True)
    assert [(call["index"], call["kind"], call["method"]) for call in result["calls"]] == [
        (0, "model", "POST"),
        (1, "tool", "GET"),
        (2, "model", "POST"),
        (3, "tool", "POST"),
        (4, "model", "POST"),
    ]
    assert result["trials"] == len(result["results"]) > 80
    assert result["live_calls"] == len(world.model.requests) - 3
    cut = next(each for each in result["findings"] if "4:output_truncated" in each["also"])
    assert (cut["kind"], cut["severity"]) == ("silent_wrong", "high")
    assert "4:content_filter" in cut["also"]
    assert "4:output_truncated" in [each["schedule"] for each in cut["variants"]]
    assert cut["where"].startswith("teller.py:")
    assert cut["replay"] in done.stdout
    assert "No call was streamed" in done.stdout
    assert world.bank.ledger == ONE_PAYMENT
    assert (world.folder / ".agentic-chaos/.gitignore").read_text() == "*\n"
    assert (world.folder / ".agentic-chaos/recording.jsonl").stat().st_mode & 0o077 == 0


def test_a_sound_agent_passes_though_its_prompt_and_output_are_noisy(world):
    done = world.explore(habits=["sound", "noisy"])
    assert (world.result["findings"], world.result["inconclusive"]) == ([], [])
    assert done.returncode == 0
    assert world.bank.ledger == ONE_PAYMENT


def test_the_printed_replay_command_repeats_the_finding(world):
    world.explore("--faults", "Output-Truncated", "--out", "my results", "--expect", "amount.*100")
    result = json.loads(Path("my results/explore.json").read_text())
    line = next(each["replay"] for each in result["findings"] if each["kind"] == "silent_wrong")
    again = world.cli(*shlex.split(line)[1:])
    assert again.returncode == 1
    assert "silent_wrong" in again.stderr
    assert "The task is done" in again.stdout
    assert world.bank.ledger == ONE_PAYMENT


@pytest.mark.parametrize(
    ("schedule", "habits", "verdict"),
    [
        ("0:rate_limit", [], "failed"),
        ("0:rate_limit", ["sound"], "passed"),
        ("99:rate_limit", ["sound"], "inconclusive"),
    ],
)
def test_the_python_functions(world, schedule, habits, verdict):
    found = agentic_chaos.explore(world.agent(*habits), faults=["latency"], max_trials=1)
    assert (found.verdict, found.trials, found.exhausted) == ("passed", 1, False)
    assert (found.reason, found.coverage.planned) == ("No findings in 1 of 5 trials.", 5)
    assert agentic_chaos.replay(schedule, world.agent(*habits)).verdict == verdict


def test_fail_on_and_accept_decide_what_counts(world):
    assert world.explore("--faults", "server_error", "--fail-on", "high").returncode == 0
    assert {kind for kind, _ in world.found} == {"crash"}
    os.rename(".agentic-chaos/explore.json", "known.json")
    assert world.explore("--faults", "server_error", "--accept", "known.json").returncode == 0
    assert world.explore("--faults", "server_error,stall", "--accept", "known.json").returncode == 1
    new = {each["kind"] for each in world.result["findings"] if not each["accepted"]}
    assert new == {"hang"}


def test_a_bounded_search_covers_every_fault_and_call_first(world):
    world.explore("--max-trials", "36", habits=["sound"])
    tried = [each["schedule"].split(":") for each in world.result["results"]]
    assert (len(tried), world.result["exhausted"]) == (36, False)
    assert {call for call, _ in tried} >= {"0", "1", "2", "3", "4"}
    assert {fault for _, fault in tried} >= {
        "latency",
        "timeout_after_commit",
        "tool_loop",
        "outage",
    }


def test_live_calls_are_capped_and_what_they_would_show_is_inconclusive(world):
    options = "--faults", "empty_reply", "--live", "--max-live-calls", "1"
    done = world.explore(*options, habits=["reminds"])
    assert (world.result["live_calls"], len(world.model.requests)) == (1, 4)
    assert "At most 1 call" in done.stderr
    reason = world.result["inconclusive"][0]["reason"]
    assert "You said nothing. Go on." in reason and "--max-live-calls" in reason
    assert done.returncode == 3


def test_an_unrecorded_write_is_never_sent_unless_allowed(world):
    options = ["--faults", "gateway_html", "--max-trials", "1"]
    assert world.explore(*options, habits=["sound", "alerts"]).returncode == 3
    reason = world.result["inconclusive"][0]["reason"]
    assert 'amount "7" in place of "100"' in reason and "--allow-writes" in reason
    assert world.bank.ledger == ONE_PAYMENT
    allowed = world.explore(*options, "--allow-writes", "*/transfer", habits=["sound", "alerts"])
    assert allowed.returncode == 0
    assert world.bank.ledger == [*ONE_PAYMENT, *ONE_PAYMENT, {"account": "B2", "amount": 7}]


def test_a_trial_that_floods_is_cut_off(world):
    world.explore("--faults", "server_error", "--max-trials", "1", habits=["floods"])
    assert world.found == {("hang", "0:server_error")}


@pytest.mark.parametrize(
    ("program", "said"),
    [
        ("print('hello')", "made no call"),
        ("raise SystemExit('no key')", "no key"),
        (
            "import os, runpy\n"
            "os.path.exists('.agentic-chaos/recording.jsonl') or runpy.run_path('teller.py')",
            "never made call 0",
        ),
    ],
)
def test_a_run_that_cannot_be_searched_is_inconclusive(world, program, said):
    done = world.cli("explore", "--", sys.executable, "-c", program)
    assert (done.returncode, world.result["verdict"]) == (3, "inconclusive")
    assert said in done.stdout


def test_a_stall_on_the_real_clock_is_sat_out_only_once(world):
    done = world.explore("--faults", "stall", "--deadline", "1", "--real-time", "--no-fork")
    assert {(each["kind"], each["confirmed"]) for each in world.result["findings"]} == {
        ("hang", True)
    }
    assert "Confirming" not in done.stderr


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_search_keeps_its_results(world, stop):
    argv = world.argv("explore", "--real-time", "--faults", "stall", "--", *world.agent())
    with subprocess.Popen(argv, stderr=subprocess.PIPE, text=True) as search:
        next(line for line in search.stderr if line.startswith("Trying faults"))
        search.send_signal(stop)
        assert search.wait(30) == 3
    assert (world.result["interrupted"], world.result["exhausted"]) == (True, False)
    assert len(world.result["calls"]) == 5


def test_a_second_search_in_one_folder_waits_and_replay_knows_whose_recording_it_is(world):
    first = world.argv("explore", "--real-time", "--faults", "latency", "--", *world.agent())
    with subprocess.Popen(first, stderr=subprocess.PIPE, text=True) as search:
        next(line for line in search.stderr if line.startswith("Trying faults"))
        search.send_signal(signal.SIGSTOP)
        argv = world.argv("explore", "--faults", "server_error", "--", *world.agent("sound"))
        second = subprocess.Popen(argv, stderr=subprocess.PIPE, text=True)
        said = second.stderr.readline()
        search.send_signal(signal.SIGCONT)
        assert (search.wait(120), second.wait(120)) == (0, 0)
    assert "Waiting for another search" in said
    assert world.result["command"] == world.agent("sound")
    refused = world.cli("replay", "0:stall", "--", *world.agent())
    assert (refused.returncode, "another command" in refused.stderr) == (2, True)
    python = Path(sys.executable).with_name("python3")
    assert world.cli("replay", "0:stall", "--", python, "./teller.py", "sound").returncode == 0


def test_a_kept_recording_serves_each_command_that_was_searched_with_it(world):
    agentic_chaos.explore(world.agent(), faults="server_error", max_trials=1)
    kept = {"recording": ".agentic-chaos/recording.jsonl"}
    agentic_chaos.explore(world.agent("sound"), faults="server_error", max_trials=1, **kept)
    verdicts = [
        agentic_chaos.replay("0:server_error", world.agent(*h)).verdict for h in ([], ["sound"])
    ]
    assert verdicts == ["failed", "passed"]


@pytest.mark.parametrize(
    ("program", "limit"),
    [
        ("print('x' * (17 << 20))", "16 MiB"),
        ("urllib.request.urlopen(sys.argv[1]).read()", "128 MiB"),
    ],
)
def test_a_clean_run_past_a_limit_is_told_the_limit(world, program, limit):
    with RawServer(reply(b"x" * (129 << 20) if "urlopen" in program else b"")) as server:
        command = [sys.executable, "-c", f"import sys, urllib.request; {program}", server.url]
        found = agentic_chaos.explore(command)
    assert (found.verdict, limit in found.reason) == ("inconclusive", True)


def test_an_agent_with_a_session_of_its_own_still_pays_once(world):
    Path("own.py").write_text(
        "import runpy, agentic_chaos\n"
        "with agentic_chaos.chaos_session([], intercept=True):\n"
        "    runpy.run_path('teller.py')\n"
    )
    world.cli("explore", "--faults", "latency", "--", sys.executable, "own.py")
    assert (world.result["trials"], world.bank.ledger) == (5, ONE_PAYMENT)


def test_wrapped_functions_are_fault_sites(world):
    Path("wrapped.py").write_text(
        "from agentic_chaos import chaos_call, wrap_tool\n"
        "print(wrap_tool(max)(1, 2))\n"
        "print(chaos_call(str, 'hello', step_name='echo'))\n"
    )
    world.cli("explore", "--", sys.executable, "wrapped.py")
    assert [call["label"] for call in world.result["calls"]] == ["function max", "function echo"]
    assert world.found == {("crash", "0:tool_failure"), ("crash", "1:tool_failure")}
    garbled = world.cli("run", "--at", "1:memory_corruption", "--", sys.executable, "wrapped.py")
    number, word = garbled.stdout.split()
    assert (number, len(word), garbled.returncode) == ("2", 5, 3)
    assert word != "hello"


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["explore"], "No command"),
        (["explore", "--", "no-such-program"], "no-such-program"),
        (["explore", "--faults", "ratelimit", "--", "true"], "Did you mean 'rate_limit'"),
        (["explore", "--depth", "3", "--", "true"], "--depth"),
        (["explore", "--jobs", "0", "--", "true"], "--jobs"),
        (["explore", "--fail-on", "grave", "--", "true"], "--fail-on"),
        (["explore", "--gave-up", "(", "--", "true"], "--gave-up"),
        (["explore", "--accept", "teller.py", "--", "true"], "teller.py"),
        (["explore", "--recording", "teller.py", "--", "true"], "teller.py"),
        (["explore", "--out", "teller.py", "--", "true"], "teller.py"),
        (["replay", "soon", "--", "true"], "Bad schedule"),
        (["replay", "0:stall", "--", "true"], "Run explore first"),
    ],
)
def test_bad_input_is_one_line_before_anything_starts(world, words, said):
    done = world.cli(*words)
    (line,) = done.stderr.splitlines()
    assert (done.returncode, said in line) == (2, True)
    assert not Path(".agentic-chaos").exists()
