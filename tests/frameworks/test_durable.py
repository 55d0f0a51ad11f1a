"""Durable frameworks, killed at every call: by us, and once by hand to show that it is real."""

import json
import os
import shlex
import signal
import subprocess
import time
from contextlib import ExitStack, contextmanager

import psycopg
import pytest

from agentic_chaos import mock
from agentic_chaos.mock import bank
from tests.sandbox.servers import postgres_to_serve
from tests.support.environments import ROOT, environment
from tests.support.frameworks import FRAMEWORKS, NO_TELEMETRY
from tests.support.running import CHAOS

pytestmark = pytest.mark.frameworks

CHECKPOINTERS = "langgraph-checkpoint-sqlite==3.2.0", "langgraph-checkpoint-postgres==3.3.1"
NEEDS = {
    "langgraph": (*FRAMEWORKS["langgraph"].requirements, *CHECKPOINTERS, "psycopg[binary]"),
    "dbos": ("dbos==3.9.0", "openai", "requests"),
}
SETUPS = pytest.mark.parametrize("setup", ["langgraph sqlite", "langgraph postgres", "dbos sqlite"])


@contextmanager
def stage(setup):
    """The agent's command, its database's if any, its variables, and the bank."""
    name, store = setup.split()
    command = [
        environment(f"durable-{name}", *NEEDS[name]),
        ROOT / f"examples/durable/{name}_agent.py",
    ]
    with mock.serve(reword=True) as model, bank.serve() as service, ExitStack() as stack:
        variables = os.environ | NO_TELEMETRY | model.environment | {"BANK_URL": service.url}
        database = None
        if store == "postgres":
            database, variables["DATABASE_URL"] = stack.enter_context(postgres_to_serve())
        yield list(map(str, command)), database, variables, service


@SETUPS
@pytest.mark.parametrize("lasting", [False, True], ids=["fresh key", "lasting key"])
def test_only_a_lasting_key_survives_every_kill(setup, lasting, tmp_path):
    with stage(setup) as (command, database, variables, service):
        command += ["--lasting-key"] * lasting
        options = ["--faults", "kill,kill_after_commit", "--resume", shlex.join(command)]
        options += ["--serve", database] if database else []
        subprocess.run([*CHAOS, "explore", *options, "--", *command], cwd=tmp_path, env=variables)
    found = json.loads((tmp_path / ".agentic-chaos/explore.json").read_text())

    twice = [] if lasting else [("duplicate_side_effect", "1:kill_after_commit")]
    assert [(each["kind"], each["schedule"]) for each in found["findings"]] == twice
    assert (found["trials"], found["inconclusive"], len(service.ledger)) == (4, [], 1)


@SETUPS
def test_it_really_pays_twice_when_killed_without_us(setup, tmp_path):
    with stage(setup) as (command, database, variables, service), ExitStack() as stack:
        if database:
            server = stack.enter_context(subprocess.Popen(shlex.split(database), cwd="/"))
            stack.callback(server.terminate)
            await_connection(variables["DATABASE_URL"])
        transfer = service.transfer

        def pay_and_kill(*order):
            service.transfer, receipt = transfer, transfer(*order)
            first.send_signal(signal.SIGKILL)
            first.wait()
            return receipt

        service.transfer = pay_and_kill
        first = subprocess.Popen(command, cwd=tmp_path, env=variables)
        assert first.wait() == -signal.SIGKILL
        subprocess.run(command, cwd=tmp_path, env=variables, check=True, timeout=120)

    assert service.ledger == [{"account": "A1", "amount": 100}] * 2


def await_connection(url):
    for _ in range(100):
        try:
            return psycopg.connect(url).close()
        except psycopg.OperationalError:
            time.sleep(0.1)
    raise TimeoutError(url)
