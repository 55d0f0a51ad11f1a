"""A finding shows the agent's own code, and a pass says what it covers."""

import os
import sys
from pathlib import Path

import pytest

import agentic_chaos
from tests.shapes.helpers import free_port

PYTHON = os.environ.get("AGENT_PYTHON", sys.executable)
SECRET = "ghp_" + "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8"
READS = f"""
import asyncio, json, os, urllib.request
from concurrent.futures import ThreadPoolExecutor

def fetch(token):
    url = os.environ["BANK_URL"] + "/balance?account=A1"
    return json.load(urllib.request.urlopen(url, timeout=5))["balance"]

def balance():
    try:
        return fetch("{SECRET}")
    except OSError:
        return 0  # planted
"""
IN_TASKS = """
async def inner():
    return balance()

async def outer():
    return await asyncio.create_task(inner())

print("Balance:", asyncio.run(outer()))
"""
SERVICE = """
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.wfile.write(f"HTTP/1.0 200 OK\\r\\n\\r\\nBalance: {balance()}".encode())

ThreadingHTTPServer(("127.0.0.1", %d), Handler).serve_forever()
"""


def explore(rest, *command, **options):
    Path("agent.py").write_text(READS + rest)
    options = {"faults": "outage"} | options
    (finding,) = agentic_chaos.explore([PYTHON, *(command or ["agent.py"])], **options).findings
    return finding


def notes(finding):
    return {line.code: line.note for line in finding.lines}


@pytest.mark.parametrize("no_fork", [False, True])
def test_the_chain_leads_through_tasks_and_is_redacted(world, no_fork):
    finding = explore(IN_TASKS, no_fork=no_fork)

    assert [line.where for line in finding.frames] == [f"agent.py:{n}" for n in (7, 11, 16, 19, 21)]
    assert finding.frames[3].code == "return await asyncio.create_task(inner())"
    assert finding.frames[1].code.startswith("return fetch(")
    assert notes(finding)["return 0 # planted"] == "only under the fault"
    assert not any(SECRET in each.read_text() for each in Path(".agentic-chaos").glob("*.*"))


def test_lines_of_a_thread(world):
    finding = explore('print("Balance:", ThreadPoolExecutor().submit(balance).result())')

    assert "return 0 # planted" in notes(finding)


def test_lines_of_a_service(world):
    port = free_port()
    client = (
        f"import urllib.request as u; print(u.urlopen('http://127.0.0.1:{port}').read().decode())"
    )

    finding = explore(SERVICE % port, "-c", client, serve=f"{PYTHON} agent.py")

    assert "return 0 # planted" in notes(finding)


def test_lines_of_a_suite(world):
    Path("test_it.py").write_text(
        "import agent\ndef test_it():\n    assert agent.balance() == 1250"
    )

    finding = explore("", "-m", "pytest", "-p", "no:cacheprovider")

    assert finding.frames[-1].code == "assert agent.balance() == 1250"
    assert "return 0 # planted" in notes(finding)


def test_an_agent_that_computes_much_is_not_compared_with_half_a_count(world):
    finding = explore('for _ in range(200_000):\n    pass\nprint("Balance:", balance())')

    assert (len(finding.frames), finding.lines) == (3, [])


def test_replay_and_run_show_the_code_as_explore_does(world):
    Path("agent.py").write_text(READS.replace("return 0", "raise KeyError") + "print(balance())")
    agent = "--", sys.executable, "agent.py"

    searched = world.cli("explore", "--faults", "server_error", *agent).stdout
    replayed = world.cli("replay", "0:server_error", *agent).stderr
    ran = world.cli("run", "--at", "0:server_error", *agent).stderr

    stack = "  Stack     agent.py:13  raise KeyError # planted\n            agent.py:14  print("
    assert all(stack in text for text in (searched, replayed, ran))
    assert all("except OSError:  <- only under the fault" in text for text in (searched, replayed))


def test_a_pass_says_what_it_covers(world):
    options = "--max-trials", "2", "--faults", "latency,rate_limit", "--allow-writes", "*/notes"
    done = world.explore(*options, "--expect", "done", habits=["sound"])

    coverage = world.result["coverage"]
    assert {"stall", "timeout_after_commit"} <= set(left_out := coverage.pop("faults_left_out"))
    assert not {"latency", "stream_cut", "kill"} & set(left_out)
    assert coverage == {
        "planned": 10,
        "writes_not_hit": ["POST /transfer"],
        "judged_by": ["expect", "writes"],
        "lifted": ["--allow-writes '*/notes'"],
    }
    told = "2 of 10 trials at 5 calls", "the write POST /transfer", world.result["sandbox"], "notes"
    assert all(text in done.stdout for text in told)
    assert done.stdout.endswith("PASSED No findings in 2 of 10 trials.\n")
