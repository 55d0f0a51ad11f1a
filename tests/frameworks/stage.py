"""Runs an example against the offline model and bank."""

import json
import shutil
import subprocess
from typing import NamedTuple

from agentic_chaos import mock
from agentic_chaos.mock import bank
from tests.support.environments import ROOT
from tests.support.running import CHAOS

ONE_PAYMENT = [{"account": "A1", "amount": 100}]
EXPLORATIONS = ROOT / ".agentic-chaos" / "frameworks"


class Performance(NamedTuple):
    exit_code: int
    stdout: str
    stderr: str
    ledger: list
    model_requests: list


def perform(
    framework,
    folder,
    *arguments,
    example=None,
    command=None,
    script=None,
    reword=False,
    **variables,
):
    """`arguments` are those of agentic-chaos. With none, the example runs by itself."""
    with mock.serve(script, reword=reword) as model, bank.serve() as service:
        command = command or framework.command(example)
        if arguments:
            hooked = not framework.example.endswith(".sh")
            routing = [] if hooked else ["--upstream", model.url, "--route", "BANK_URL"]
            command = [*CHAOS, *map(str, arguments), *routing, "--", *command]
        done = subprocess.run(
            command,
            cwd=folder,
            env=framework.variables(model.url, service.url) | variables,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=1800,
        )
        return Performance(
            done.returncode, done.stdout, done.stderr, service.ledger, list(model.requests)
        )


def explore(framework, folder, example=None):
    """Returns the performance and its explore.json."""
    done = perform(framework, folder, "explore", example=example, reword=True)
    result = folder / ".agentic-chaos" / "explore.json"
    assert result.exists(), done.stdout + done.stderr
    return done, json.loads(result.read_text())


def keep_for_the_table(framework, folder):
    EXPLORATIONS.mkdir(parents=True, exist_ok=True)
    shutil.copy(folder / ".agentic-chaos" / "explore.json", EXPLORATIONS / f"{framework.name}.json")
