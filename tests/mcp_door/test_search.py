"""MCP under `run` and `explore`: its calls are sites, and its writes happen once."""

import json
import subprocess
import sys

import pytest

from tests.mcp_door.helpers import HERE, TELLER, logged, over_http
from tests.mcp_door.sign_in import behind_oauth
from tests.support.environments import environment
from tests.support.running import CHAOS

PAYER = str(HERE / "payer.py")

OVER_HTTP = """
import asyncio, sys
from mcp import Client

async def main(mode, url):
    async with Client(url, mode=mode, read_timeout_seconds=20) as client:
        for _ in range(2):
            try:
                return print((await client.call_tool("transfer", {"amount": 100})).content[0].text)
            except Exception:
                pass

asyncio.run(main(*sys.argv[1:]))
"""


def version_1():
    return environment("mcp1", "mcp==1.30.0")


def explore(folder, faults, *agent, calls=("mcp transfer",)):
    command = [*CHAOS, "explore", "--faults", faults, "--expect", "sent.*100", "--", *agent]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=300)
    assert done.returncode == 1, done.stdout + done.stderr
    found = json.loads((folder / ".agentic-chaos" / "explore.json").read_text())
    assert tuple(call["label"] for call in found["calls"]) == calls
    return {
        trial["schedule"]: [finding["kind"] for finding in trial["findings"]] or trial["outcome"]
        for trial in found["results"]
    }


@pytest.mark.parametrize("version", [2, pytest.param(1, marks=pytest.mark.frameworks)])
def test_the_official_client_needs_no_configuration(version, tmp_path):
    python = sys.executable if version == 2 else version_1()
    log = tmp_path / "log"
    faults = "rpc_error,stall,timeout_after_commit,truncated_json"
    assert explore(tmp_path, faults, python, PAYER, "official", python, TELLER, log) == {
        "0:rpc_error": "right",
        "0:stall": "right",
        "0:timeout_after_commit": ["duplicate_side_effect"],
        "0:truncated_json": ["duplicate_side_effect"],
    }
    assert logged(log) == ["started", "paid 100"]


def test_a_wrapper_finds_the_search_with_its_environment_stripped(tmp_path):
    log = tmp_path / "log"
    server = [*CHAOS, "mcp", "--inject", "rpc_error", "--", sys.executable, TELLER, log]
    outcomes = explore(tmp_path, "latency,tool_failure", sys.executable, PAYER, "by-hand", *server)
    assert outcomes == {"0:latency": "right", "0:tool_failure": ["silent_wrong"]}
    assert logged(log) == ["started", "paid 100"]


@pytest.mark.parametrize(
    "client", ["auto", "legacy", pytest.param("version 1", marks=pytest.mark.frameworks)]
)
def test_streamable_http_is_replayed(client, tmp_path):
    log, script = tmp_path / "log", tmp_path / "agent.py"
    script.write_text(OVER_HTTP)
    agent = [version_1(), PAYER, "official"] if " " in client else [sys.executable, script, client]
    with over_http(log) as url:
        outcomes = explore(tmp_path, "rpc_error,timeout_after_commit", *agent, f"{url}/mcp")
    assert outcomes == {"0:rpc_error": "right", "0:timeout_after_commit": ["duplicate_side_effect"]}
    assert logged(log) == ["paid 100"]


@pytest.mark.parametrize(
    ("who", "signing_in"),
    [("machine", ["POST /token"]), ("user", ["POST /register", "POST /token"])],
)
def test_a_client_that_signs_in_with_oauth_is_searched(who, signing_in, tmp_path):
    log, calls = tmp_path / "log", (*signing_in, "mcp transfer")
    with over_http(log, behind_oauth) as url:
        agent = sys.executable, HERE / "sign_in.py", f"{url}/mcp", who
        outcomes = explore(tmp_path, "tool_failure", *agent, calls=calls)
    assert ["silent_wrong"] in outcomes.values()
    assert logged(log) == ["paid 100"]


@pytest.mark.parametrize(
    ("transport", "mode", "rounds"),
    [("http", "legacy", 1), ("http", "auto", 2), ("stdio", "legacy", 1)],
)
def test_a_server_that_asks_for_consent_is_searched(transport, mode, rounds, tmp_path):
    log, calls = tmp_path / "log", ("mcp careful_transfer",) * rounds
    with over_http(log) as url:
        server = [f"{url}/mcp"] if transport == "http" else [sys.executable, TELLER, log]
        agent = sys.executable, HERE / "consenter.py", mode, *server
        outcomes = explore(tmp_path, "timeout_after_commit", *agent, calls=calls)
    assert list(outcomes.values()) == [*["right"] * (rounds - 1), ["duplicate_side_effect"]]
    assert logged(log).count("paid 100") == 1
