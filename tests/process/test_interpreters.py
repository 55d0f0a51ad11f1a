"""What differs between Pythons. `AGENT_PYTHON` names one for the agent other than our own."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import agentic_chaos
from tests.support.running import world_in

PYTHON = os.environ.get("AGENT_PYTHON", sys.executable)
CLERK = Path(__file__).parents[1] / "local_tools" / "clerk.py"

RETRYING = """
def retried():
    for wait in (0.1, 0.1, 0.1):
        try:
            url = os.environ["BANK_URL"] + "/balance?account=A1"
            return json.load(urllib.request.urlopen(url, timeout=TIMEOUT))
        except OSError:
            time.sleep(wait)
    sys.exit("gave up")
"""


@pytest.fixture
def world(tmp_path):
    with world_in(tmp_path) as world:
        yield world


def search(world, options, *command):
    done = world.chaos("explore", *options.split(), "--", *command)
    results = world.saved(".agentic-chaos/explore.json")["results"]
    found = {
        trial["schedule"]: " ".join(each["kind"] for each in trial["findings"]) or trial["outcome"]
        for trial in results
    }
    return found, done.stdout + done.stderr


def test_trials_fork_and_skip_a_stall_that_holds_a_lock(world):
    main = """
import threading
TIMEOUT, lock, holding = 1000, threading.Lock(), threading.Event()
def work():
    with lock:
        holding.set()
        print(retried())
threading.Thread(target=work).start()
holding.wait()
with lock:
    pass
"""
    _, script = world.script(RETRYING + main)
    found, said = search(world, "--faults stall --deadline 2000", PYTHON, script)
    assert found == {"0:stall": "right"}, said
    assert "afresh" not in said and "real clock" not in said


def test_a_local_tool_is_diverted(world):
    found, said = search(world, "--faults timeout_after_commit", PYTHON, CLERK, "decorated")
    assert list(found.values()) == ["duplicate_side_effect"], said


@pytest.mark.parametrize("level", ["private", "none"])
def test_a_call_in_a_fork_servers_child_is_broken(world, level):
    main = """
import multiprocessing
from concurrent.futures import ProcessPoolExecutor
TIMEOUT = 30
if __name__ == "__main__":
    with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as pool:
        print(pool.submit(retried).result())
"""
    _, script = world.script(RETRYING + main)
    if level == "none":
        world.environment["AGENTIC_CHAOS_SANDBOX"] = level
    found, said = search(world, "--faults server_error", PYTHON, script)
    assert found == {"0:server_error": "right"}, said


@pytest.mark.parametrize(
    ("disguise", "name"),
    [
        ("sys.version_info = (3, 99, 0, 'final', 0)", "on Python 3.99"),
        ("sys.abiflags = 't'", "on free-threaded Python"),
    ],
)
def test_an_untested_interpreter_is_judged_on_the_real_clock(world, disguise, name):
    home = world.folder / "python"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", home], check=True)
    (next(home.glob("lib/*/site-packages")) / "disguise.pth").write_text(f"import sys; {disguise}")
    main = "TIMEOUT = 1\nassert type(time.sleep) is type(len)\nretried()\nprint(read()['balance'])"
    _, script = world.script(RETRYING + main)
    found, said = search(world, "--faults server_error", home / "bin" / "python", script)
    assert found == {"0:server_error": "right", "1:server_error": "crash"}, said
    assert said.count("real clock") == 1
    assert name in said


@pytest.mark.skipif(sys.version_info < (3, 14), reason="annotations are evaluated at once")
def test_a_users_fault_may_be_annotated_with_names_that_are_not_there():
    class Silent(agentic_chaos.ToolCallFailureFault):
        def trigger(self, call: Missing, *, step_id: Missing, step_name: Missing):  # noqa: F821
            return super().trigger(call, step_id=step_id, step_name=step_name)

    with agentic_chaos.chaos_session([Silent(mode="empty")]):
        assert agentic_chaos.chaos_call(lambda: "full") != "full"
