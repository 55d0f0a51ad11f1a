"""A trial that forks at its call ends as one that starts from the top."""

import re
import socket
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

import agentic_chaos
from agentic_chaos.process.sandbox import private
from agentic_chaos.search import shortcuts
from agentic_chaos.search.trial import Tester as TrialTester

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="runs start afresh elsewhere")

AGENT = """
import json, os, random, signal, sys, tempfile, threading, time, urllib.request
from email.utils import parsedate_to_datetime

def fetch(url, body=None, key=lambda: "one"):
    for _ in range(3):
        began = time.monotonic()
        request = urllib.request.Request(url, body and json.dumps(body).encode())
        request.add_header("Idempotency-Key", key())
        try:
            reply = json.load(urllib.request.urlopen(request, timeout=5))
            assert time.monotonic() - began < 0.25, "the clock has jumped"
            return reply
        except OSError as error:
            if when := getattr(error, "headers", {}).get("retry-after"):
                time.sleep(parsedate_to_datetime(when).timestamp() - time.time())
            print("trying again", file=sys.stderr)

key = lambda: "one"
random.seed(7)
os.chdir("/")
print("starting", random.random())
first = fetch(os.environ["BANK_URL"] + "/balance?account=A1")
exec(sys.argv[1])
print(first, random.random())
question = {"model": "m", "messages": [{"role": "user", "content": "Shall I pay?"}]}
fetch(os.environ["OPENAI_BASE_URL"] + "/chat/completions", question)
paid = fetch(os.environ["BANK_URL"] + "/transfer", {"account": "A1", "amount": 5}, key)
print(paid["status"], random.random(), os.getcwd())
"""
FAULTS = "server_error,retry_after_date,timeout_after_commit"


@pytest.fixture
def explore(world, monkeypatch):
    """Gives the result, and the call that each first try of a schedule began at."""
    Path("agent.py").write_text(AGENT)
    starts, run = {}, TrialTester._run

    def noting(self, order, on_idle, start):
        starts.setdefault(str(order.schedule), start and start.place)
        return run(self, order, on_idle, start)

    monkeypatch.setattr(TrialTester, "_run", noting)

    def search(meanwhile="pass", least_trials=1):
        starts.clear()
        monkeypatch.setattr(shortcuts, "_LEAST_TRIALS", least_trials)
        found = agentic_chaos.explore([sys.executable, "agent.py", meanwhile], faults=FAULTS)
        if found.sandbox != "private":
            pytest.skip("needs the private sandbox")
        return found, dict(starts)

    return search


def test_output_clocks_chance_and_folder_carry_on_from_the_call(explore, world):
    def told(found):
        return [(t.schedule, t.outcome, t.calls, t.stdout, t.stderr) for t in found.results]

    forked, starts = explore("time.sleep(0.3)")
    world.bank.ledger.clear()
    whole, none = explore("time.sleep(0.3)", least_trials=1000)

    assert all(place == int(schedule[0]) for schedule, place in starts.items())
    assert set(none.values()) == {None}
    assert (forked.verdict, forked.findings) == ("passed", ())
    assert told(forked) == told(whole)


@pytest.mark.parametrize(
    "meanwhile",
    [
        "held = open(sys.executable, 'rb')",
        "threading.Thread(target=time.sleep, args=[60], daemon=True).start()",
        "signal.alarm(60)",
        "import mmap; shared = mmap.mmap(-1, 8)",
        "os.close(tempfile.mkstemp()[0])",
    ],
)
def test_state_that_a_fork_would_lose_or_share_rules_it_out_from_there_on(explore, meanwhile):
    found, starts = explore(meanwhile)

    assert (found.verdict, set(starts.values())) == ("passed", {0})


def test_a_failure_that_is_the_forks_doing_is_taken_back(explore):
    found, starts = explore("key = lambda: f'{os.getpid()}'")

    assert starts["2:timeout_after_commit"] == 2
    assert (found.verdict, found.findings, found.inconclusive) == ("passed", (), ())


def test_the_run_that_leaves_the_copies_cannot_reach_a_server_by_its_file(explore, monkeypatch):
    # An overlay would hide the socket anyway, so its folder gets none.
    regions = private.find_regions
    monkeypatch.setattr(private, "find_regions", lambda at: [*{*regions(at)} - {"/dev/shm"}])
    with TemporaryDirectory(dir="/dev/shm") as folder, socket.socket(socket.AF_UNIX) as server:
        server.bind(path := f"{folder}/database")
        server.listen()
        server.setblocking(False)
        filters = re.search("Seccomp_filters:.*", Path("/proc/self/status").read_text())[0]
        is_unwatched = f"{filters!r} in open('/proc/self/status').read()"

        _, starts = explore(
            f"import socket; {is_unwatched} and socket.socket(socket.AF_UNIX).connect_ex({path!r})"
        )

        assert starts["2:server_error"] == 2
        with pytest.raises(BlockingIOError):
            server.accept()
