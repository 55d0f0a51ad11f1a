import signal
import subprocess
import sys
import venv

import pytest

from tests.support.running import KEY, TELLER, finish


def test_an_agent_that_recovers_passes_and_the_summary_tells_how(world):
    done = world.run("--at 0:server_error --expect 1250", *TELLER)
    assert done.returncode == 0
    assert "1250" in done.stdout and "agentic-chaos" not in done.stdout
    row = next(line for line in done.stderr.splitlines() if line.startswith("  0 "))
    assert "server_error" in row and "500" in row and "retried after" in row
    assert done.stderr.endswith("PASSED The agent exited 0 with the right answer.\n")


@pytest.mark.parametrize(
    ("options", "source", "code", "said"),
    [
        ("--at 0:outage", "read(); sys.exit(42)", 42, "FAILED The agent exited 42."),
        ("--at 0:server_error", "read()['balance']", 1, "with TypeError"),
        ("--at 0:server_error", "read(); os.kill(os.getpid(), 9)", 137, "FAILED"),
        ("--at 0:server_error", "pass", 3, "No call was seen"),
        ("--at 0:server_error", "sys.exit(5)", 5, "exited 5"),
        ("--at 0:server_error --ignore */balance", "read()", 3, "No call was seen"),
        ("--at 0:server_error --target */other", "read()", 3, "No call was seen"),
        ("--at 5:server_error", "read()", 3, "No fault fired"),
        ("--at 0:empty_reply", "read()", 3, "No fault fired"),
        ("--at 0:server_error --expect 1250", "print(read())", 1, "does not match --expect"),
        ("--at 0:server_error", "read()", 3, "went on without the true reply"),
        ("--at 0:server_error", "read(); read()", 0, "answer was not checked"),
        ("--at 0:server_error --gave-up sorry", "read(); print('sorry')", 1, "MEDIUM gave_up"),
        ("--at 0:rate_limit", "read(); read()", 0, "LOW ignored_retry_after"),
        ("--at 0:rate_limit --fail-on low", "read(); read()", 1, "showed ignored_retry_after"),
        ("--at 0:outage", "while read() == 503: pass", 1, "HIGH hang"),
        ("--at 5:server_error --expect 999", "print(read())", 1, "fails by itself"),
    ],
)
def test_exit_codes(world, options, source, code, said):
    done = world.run(options, *world.script(source))
    assert (done.returncode, said in done.stderr) == (code, True), done.stderr


@pytest.mark.parametrize(
    ("check", "code"), [("grep -q 500", 0), ("grep -q 1250", 1), ("no-such", 2)]
)
def test_the_check_command_gets_stdout(world, check, code):
    done = world.run(["--at", "0:server_error", "--check", check], *world.script("print(read())"))
    assert (done.returncode, done.stdout) == (code, "500\n")


@pytest.mark.parametrize(("mark", "code"), [("mark_success()", 0), ("mark_failure('no luck')", 1)])
def test_marks_judge_the_answer(world, mark, code):
    agent = world.script(f"import agentgauntlet; read(); agentgauntlet.{mark}")
    done = world.run("--at 0:server_error", *agent)
    assert done.returncode == code
    assert ("no luck" if code else "right answer") in done.stderr


@pytest.mark.parametrize("options", ["", "--expect ZWEI"])
def test_streams_and_arguments_pass_through(world, options):
    agent = world.script(
        "read(); print(sys.stdin.read().upper(), sys.argv[1:]); os.write(2, b'oh')"
    )
    done = world.run(f"--at 0:latency {options}", *agent, "--seed", "a b", input="eins\nzwei")
    assert (done.returncode, done.stdout) == (0, "EINS\nZWEI ['--seed', 'a b']\n")
    assert "\noh\n" in done.stderr


def test_a_signal_reaches_the_agent_which_may_handle_it(world):
    agent = world.script("""
        import signal
        signal.signal(signal.SIGTERM, lambda *_: sys.exit(9))
        read(); print("ready", flush=True); time.sleep(100)
    """)
    process = world.start("run", "--at", "0:outage", "--", *agent)
    assert process.stdout.readline() == "ready\n"
    process.terminate()
    assert finish(process).returncode == 9


def test_ctrl_c_is_not_the_agents_failure(world):
    agent = world.script("read(); print('ready', flush=True); time.sleep(100)")
    process = world.start("run", "--at", "0:outage", "--save", "out.json", "--", *agent)
    assert process.stdout.readline() == "ready\n"
    process.send_signal(signal.SIGINT)
    assert finish(process).returncode == 130
    assert world.saved()["run"]["verdict"] == "inconclusive"


def test_the_printed_seed_and_schedule_each_repeat_a_run(world):
    agent = world.script("print([read() for _ in range(40)]); sys.exit(1)")
    options = "--inject server_error,overloaded --probability 0.5"
    first = world.run(options, *agent)
    seed = first.stderr.splitlines()[0].rpartition("seed ")[2]
    schedule = first.stderr.splitlines()[-1].removeprefix("Repeat it with: ")
    assert world.run(f"{options} --seed {seed}", *agent).stdout == first.stdout
    assert world.run(schedule, *agent).stdout == first.stdout
    assert world.run(f"{options} --seed {int(seed) + 1}", *agent).stdout != first.stdout


def test_the_schedule_of_racing_calls_holds_when_their_order_changes(world):
    agent = world.script("""
        import threading
        def ask(account, delay):
            time.sleep(delay)
            print(account, call(f"/balance?account={account}") == 500, flush=True)
        for order in enumerate(sys.argv[1:]):
            threading.Thread(target=ask, args=(order[1], order[0] * 0.3)).start()
    """)
    world.run("--at 0:latency,1:server_error --save out.json", *agent, "A1", "B2")
    schedule = world.saved()["run"]["schedule"].split(",")[1]
    again = world.run(f"--at {schedule}", *agent, "B2", "A1")
    assert sorted(again.stdout.splitlines()) == ["A1 False", "B2 True"]


def test_a_profile_chooses_the_faults(world):
    (world.folder / "chaos.toml").write_text(
        "[profiles.down]\nfaults = ['outage']\nprobability = 1.0\n"
    )
    done = world.run("--profile down", *world.script("print(read())"))
    assert (done.returncode, done.stdout) == (3, "503\n"), done.stderr


def test_a_dry_run_plans_faults_and_injects_none(world):
    done = world.run("--inject outage --dry-run", *world.script("print(read()['balance'])"))
    assert (done.returncode, done.stdout) == (3, "1250\n")
    assert "would inject outage into GET /balance" in done.stderr


@pytest.mark.parametrize(
    ("limit", "source"),
    [
        ("--max-injections 2", "while True: read()"),
        ("--max-failure-rate 0.5", "while True: read()"),
        ("--max-duration-seconds 0.5", "read(); time.sleep(100)"),
    ],
)
def test_a_breaker_limit_ends_the_run(world, limit, source):
    done = world.run(f"--inject server_error {limit}", *world.script(source))
    assert done.returncode == 1
    assert f"Chaos aborted: {limit[2:].split()[0].replace('-', '_')}" in done.stderr


def test_a_wait_with_no_timeout_is_a_hang(world):
    done = world.run("--at 0:stall --deadline 0.5", *TELLER, "patient")
    assert done.returncode == 1
    assert "HIGH hang" in done.stderr


def test_a_timeout_beyond_the_deadline_is_not_a_hang(world):
    done = world.run("--at 0:stall --deadline 0.3", *TELLER)
    assert (done.returncode, "hang" in done.stderr) == (0, False), done.stderr


def test_no_credential_is_saved_or_summarised(world):
    other = "sk-canary-on-the-command-line"
    agent = world.script("""
        call(f"/balance?api_key={sys.argv[2]}&who={os.environ['OPENAI_API_KEY']}")
        call("/balance", authorization="Bearer canary-in-a-header")
        raise KeyError(os.environ["OPENAI_API_KEY"], sys.argv[2], "canary-in-a-header")
    """)
    done = world.run("--at 0:outage --save out.json --html out.html", *agent, "--api-key", other)
    assert world.saved()["unhandled_error"]["type"] == "KeyError"
    summary = done.stderr.rpartition("\nagentic-chaos: ")[2]
    for text in (
        summary,
        *((world.folder / name).read_text() for name in ("out.json", "out.html")),
    ):
        assert "canary" not in text and KEY not in text


def test_upstream_and_route_reach_an_agent_that_we_cannot_get_into(world):
    isolated = (sys.executable, "-I", *TELLER[1:])
    assert world.run("--at 0:server_error", *isolated).returncode == 3
    options = f"--upstream {world.model.url} --route BANK_URL --at 0:overloaded,2:server_error"
    done = world.run(f"{options} --expect 1250 --save out.json", *isolated)
    assert done.returncode == 0, done.stderr
    hit = [
        (row["kind"], row["fault"]) for row in world.saved()["run"]["timeline"] if "fault" in row
    ]
    assert hit == [("model", "overloaded"), ("tool", "server_error")]


def test_the_agent_may_have_an_environment_without_us(world):
    venv.create(world.folder / "venv", symlinks=True)
    python = world.folder / "venv/bin/python"
    assert subprocess.run([python, "-Ic", "import agentic_chaos"], capture_output=True).returncode
    assert world.run("--at 0:server_error --expect 1250", python, TELLER[1]).returncode == 0


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ("--inject rate_limt", "Did you mean 'rate_limit'?"),
        ("--at two:stall", "Bad schedule"),
        ("--at 0:stall --inject stall", "only one of"),
        ("--probability 2", "from 0 to 1"),
        ("--profile absent", "chaos.toml"),
        ("--expect (", "--expect"),
        ("--deadline 0", "--deadline"),
        ("--max-failure-rate 3", "max_failure_rate"),
        ("--contract max_retrys:1", "max_retrys"),
        ("--baseline old.json", "need a --contract"),
        ("--save .", "Cannot write"),
        ("--save same --html same", "Cannot write"),
        ("--upstream nowhere", "--upstream"),
        ("--route NO_SUCH_VARIABLE", "not set"),
        ("--trials 0", "--trials"),
        ("--trials 2 --jobs 0", "--jobs"),
        ("--trials 2 --min-pass-rate 90", "from 0 to 1"),
        ("--trials 2 --dry-run", "--dry-run"),
        ("--min-pass-rate 0", "needs --trials"),
    ],
)
def test_bad_input_gets_one_line_before_anything_starts(world, options, said):
    done = world.run(options, *world.script("open('started', 'w')"))
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1), done.stderr
    assert said in done.stderr
    assert not (world.folder / "started").exists()


@pytest.mark.parametrize(("command", "said"), [((), "No command"), (("no-such",), "not found")])
def test_a_missing_command_gets_one_line(world, command, said):
    done = world.run("", *command)
    assert (done.returncode, done.stderr.count("\n"), said in done.stderr) == (2, 1, True)


def test_a_wrapped_stream_is_a_call(world):
    agent = world.script("import agentic_chaos; print(*agentic_chaos.chaos_stream('abc'))")
    for fault, printed, code in [("stream_cut", "a", 3), ("slow_ttft", "a b c", 0)]:
        done = world.run(f"--at 0:{fault}", *agent)
        assert (done.stdout.strip(), done.returncode) == (printed, code), done.stderr


@pytest.mark.parametrize(("items", "code"), [("aab", 0), ("ab", 3)])
def test_a_wrapped_call_is_made_good_only_with_the_same_arguments(world, items, code):
    agent = world.script(f"""
        import agentic_chaos, contextlib
        for item in {items!r}:
            with contextlib.suppress(Exception):
                agentic_chaos.wrap_tool(str.upper)(item)
    """)
    assert world.run("--at 0:tool_failure", *agent).returncode == code


def test_run_and_explore_name_the_same_storm(world):
    agent = world.script("sys.exit(all(read() == 503 for _ in range(20)))")
    for command in (["run", "--at", "0:outage"], ["explore", "--faults", "outage"]):
        done = world.chaos(*command, "--", *agent)
        assert "MEDIUM retry_storm" in done.stdout + done.stderr
