import re
import signal

import pytest

from tests.support.launching import is_alive
from tests.support.running import TELLER, finish
from tests.support.waiting import wait_until

# A brittle teller fails exactly when a server_error fires.
MIXED = "--inject server_error,unknown_tool --probability 0.3 --seed 3 --save out.json"


def trials_of(world):
    return world.saved()["run"]["trials"]


def test_the_statistics_describe_the_trials_and_each_failure_repeats(world):
    done = world.run(f"--trials 16 {MIXED}", *TELLER, "brittle")
    trials = trials_of(world)
    each = trials["each"]
    failed = [one for one in each if "server_error" in one["schedule"]]
    unfaulted = [one for one in each if not one["schedule"]]
    passed = 16 - len(failed) - len(unfaulted)
    assert failed and unfaulted and passed
    assert done.returncode == 1
    assert [trials[name] for name in ("passed", "failed", "unfaulted")] == [
        passed,
        len(failed),
        len(unfaulted),
    ]
    assert trials["pass_rate"] == trials["pass_k"]["1"] == passed / (passed + len(failed))
    assert f"Pass rate: {trials['pass_rate']:.1%}" in done.stderr
    worst = trials["by_fault"][0]
    assert (worst["fault"], worst["trials"], worst["passed"]) == ("server_error", len(failed), 0)
    assert world.saved()["run"]["schedule"] == failed[0]["schedule"]

    printed = re.findall(r"Repeat it with: --at (\S+)", done.stderr)
    assert printed == [one["schedule"] for one in failed]
    assert world.run(f"--at {printed[0]}", *TELLER, "brittle").returncode == 7

    world.run(f"--trials 16 --jobs 1 --no-fork {MIXED}", *TELLER, "brittle")
    again = trials_of(world)["each"]
    assert [(one["seed"], one["schedule"], one["outcome"]) for one in again] == [
        (one["seed"], one["schedule"], one["outcome"]) for one in each
    ]


def test_a_profiles_failure_repeats_by_its_seed(world):
    (world.folder / "chaos.toml").write_text(
        "[profiles.p]\nfaults = ['server_error']\nprobability = 0.5\n"
    )
    agent = world.script("sys.exit(500 in [read() for _ in range(12)])")
    done = world.run("--trials 2 --profile p --seed 1", *agent)
    options, schedule = re.search(r"Repeat it with: (.*) \(it hit (.*)\)", done.stderr).groups()
    world.run(f"{options} --save out.json", *agent)
    assert world.saved()["run"]["schedule"] == schedule


def test_recovery_is_measured_against_a_clean_run(world):
    done = world.run("--trials 2 --at 0:rate_limit,1:unknown_tool --save out.json", *TELLER)
    trials = trials_of(world)
    assert (done.returncode, trials["baseline"]["calls"], trials["extra"]["calls"]) == (0, 3, 2)
    assert trials["extra"]["tokens"] > 0
    assert trials["extra"]["seconds"] + trials["baseline"]["seconds"] >= 2


@pytest.mark.parametrize(
    ("options", "traits", "code", "said"),
    [
        ("--min-pass-rate 0.5", "", 0, "meets --min-pass-rate 0.5"),
        ("--min-pass-rate 0.9", "", 3, "about 35 trials"),
        ("--min-pass-rate 1", "", 3, "no practical number"),
        ("--min-pass-rate 0.5", "brittle", 1, "0.0% (95% interval 0.0% to 49.0%), is below"),
        ("--min-pass-rate 0.4", "brittle", 3, "about 6 trials"),
        ("--contract max_retries:0", "", 1, "[failed] max_retries: failed in 4"),
        ("--contract max_retries:1", "", 0, "[passed] max_retries: passed in 4"),
        ("--contract respects_retry_after", "", 3, "No trial could show"),
    ],
)
def test_verdicts(world, options, traits, code, said):
    done = world.run(f"--trials 4 --at 0:server_error {options}", *TELLER, traits)
    assert (done.returncode, said in done.stderr) == (code, True), done.stderr


def test_trials_with_no_fault_prove_nothing(world):
    done = world.run("--trials 3 --probability 0 --min-pass-rate 0 --save out.json", *TELLER)
    assert (done.returncode, "No fault fired in any trial" in done.stderr) == (3, True)
    assert (trials_of(world)["pass_rate"], trials_of(world)["unfaulted"]) == (None, 3)


def test_an_agent_that_makes_no_call_is_run_once(world):
    done = world.run(
        "--trials 9", *world.script("open('runs', 'a').write('x'); sys.exit('no key')")
    )
    assert (done.returncode, (world.folder / "runs").read_text()) == (3, "x")
    assert "No call was seen" in done.stderr and "no key" in done.stderr


@pytest.mark.parametrize("scope", ["", "--target */chat/completions"])
def test_a_first_run_that_wrote_is_the_last(world, scope):
    done = world.run(f"--trials 8 --at 0:server_error {scope}", *TELLER, "pays")
    assert (done.returncode, len(world.bank.ledger)) == (3, 1)
    assert "POST /transfer" in done.stderr and "--allow-writes" in done.stderr


def test_allowed_writes_are_made_in_every_trial(world):
    done = world.run("--trials 3 --at 0:server_error --allow-writes /transfer", *TELLER, "pays")
    assert (done.returncode, len(world.bank.ledger)) == (0, 4)


def test_a_write_that_only_a_fault_brings_out_is_never_sent(world):
    done = world.run("--trials 8 --jobs 4 --at 0:outage", *TELLER, "alerts")
    assert (done.returncode, world.bank.ledger) == (3, [])
    assert "tried a write (POST /transfer)" in done.stderr


def test_the_cost_limit_covers_all_trials_together(world):
    pytest.importorskip("genai_prices")
    world.run("--at 0:server_error --save out.json", *TELLER)
    limit = 3.5 * world.saved()["cost_usd"]
    options = f"--trials 50 --jobs 1 --at 0:server_error --max-cost-usd {limit} --save out.json"
    assert (world.run(options, *TELLER).returncode, trials_of(world)["ran"]) == (3, 3)


def test_a_cost_limit_names_the_calls_that_it_cannot_price(world):
    pytest.importorskip("genai_prices")
    ask = """
import json, os, urllib.request
body = json.dumps({"model": "home-made", "messages": [{"role": "user", "content": "Hi"}]})
urllib.request.urlopen(os.environ["OPENAI_BASE_URL"] + "/chat/completions", body.encode()).read()
"""
    done = world.run("--probability 0 --max-cost-usd 1", *world.script(ask))
    assert "Not covered: the cost of chat home-made" in done.stderr


def test_every_run_gets_the_piped_input(world):
    agent = world.script("read(); print(input())")
    done = world.run("--trials 2 --at 0:outage --expect ^question$", *agent, input="question\n")
    assert (done.returncode, done.stdout) == (0, "")


def test_trials_run_in_parallel_up_to_jobs(world):
    agent = world.script("""
        if read() == 500:
            open(f"here-{os.getpid()}", "w").close()
            while sum(name.startswith("here-") for name in os.listdir()) < 3:
                time.sleep(0.01)
            read()
    """)
    options = f"--trials 3 --jobs 3 --at 0:server_error {world.share_files()}"
    assert world.run(options, *agent).returncode == 0


def test_a_trial_that_never_ends_is_a_hang(world):
    agent = world.script("time.sleep(100 * (read() == 500))")
    done = world.run("--trials 1 --at 0:server_error --deadline 0.1", *agent)
    assert (done.returncode, "HIGH hang" in done.stderr) == (1, True)


def test_ctrl_c_keeps_the_results_so_far(world):
    agent = world.script("""
        read() == 500 and read()
        with open("runs", "a") as runs:
            print(os.getpid(), file=runs)
        if len(open("runs").readlines()) == 4:
            open("stuck", "w").close()
            time.sleep(100)
    """)
    options = f"--trials 50 --jobs 1 --at 0:server_error --save out.json {world.share_files()}"
    process = world.start("run", *options.split(), "--", *agent)
    wait_until((world.folder / "stuck").exists)
    process.send_signal(signal.SIGINT)
    done = finish(process)
    assert (done.returncode, "Interrupted after 2 of 50 trials" in done.stderr) == (3, True)
    assert (trials_of(world)["passed"], trials_of(world)["interrupted"]) == (2, True)
    assert not any(map(is_alive, (world.folder / "runs").read_text().split()))
