"""The command, run as users run it, against an offline model and a bank of its own."""

import json
import os
import subprocess
import sys
import textwrap
from contextlib import contextmanager
from pathlib import Path

from agentic_chaos import mock
from agentic_chaos.mock import bank
from tests.support.waiting import PATIENCE

KEY = "sk-canary-of-the-coordinator"
CHAOS = (sys.executable, "-m", "agentic_chaos.cli.main")
TELLER = (sys.executable, str(Path(__file__).with_name("teller.py")))

_PRELUDE = """\
import json, os, sys, time, urllib.error, urllib.request
def call(path, body=None, method=None, **headers):
    data = None if body is None else json.dumps(body).encode()
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    request = urllib.request.Request(os.environ["BANK_URL"] + path, data, headers, method=method)
    try:
        return json.load(urllib.request.urlopen(request))
    except urllib.error.HTTPError as error:
        return error.code
def read():
    return call("/balance?account=A1")
def pay(amount=5, **headers):
    return call("/transfer", {"account": "A1", "amount": amount}, **headers)
"""


class World:
    def __init__(self, folder, model, ledger_keeper):
        self.folder = folder
        self.model = model
        self.bank = ledger_keeper
        self.environment = {
            **os.environ,
            **model.environment,
            "BANK_URL": ledger_keeper.url,
            "OPENAI_API_KEY": KEY,
        }

    def script(self, source):
        """The command of an agent that runs `source`, with `read`, `pay` and `call` at hand."""
        (self.folder / "agent.py").write_text(_PRELUDE + textwrap.dedent(source))
        return sys.executable, "agent.py"

    def start(self, *arguments, stdin=subprocess.DEVNULL):
        return subprocess.Popen(
            [*CHAOS, *map(str, arguments)],
            cwd=self.folder,
            env=self.environment,
            stdin=stdin,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )

    def chaos(self, *arguments, input=None):
        stdin = subprocess.DEVNULL if input is None else subprocess.PIPE
        return finish(self.start(*arguments, stdin=stdin), input)

    def run(self, options, *command, input=None):
        words = options.split() if isinstance(options, str) else options
        return self.chaos("run", *words, "--", *command, input=input)

    def share_files(self):
        """Lets trials, which otherwise have their own files, signal to the test and each other."""
        self.environment["AGENTIC_CHAOS_SANDBOX"] = "confined"
        return "--allow-effects"

    def saved(self, name="out.json"):
        return json.loads((self.folder / name).read_text())


@contextmanager
def world_in(folder):
    with mock.serve() as model, bank.serve() as ledger_keeper:
        yield World(folder, model, ledger_keeper)


def finish(process, input=None):
    try:
        stdout, stderr = process.communicate(input, timeout=PATIENCE)
    finally:
        process.kill()
    return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)
