import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from agentic_chaos import mock
from agentic_chaos.mock import bank
from tests.support.running import CHAOS


class World:
    """A folder with an agent in it, an offline model and a bank."""

    def __init__(self, folder, model, bank):
        self.folder, self.model, self.bank = folder, model, bank

    def agent(self, *habits):
        return [sys.executable, "teller.py", *habits]

    def argv(self, *words):
        return [*CHAOS, *map(str, words)]

    def cli(self, *words):
        return subprocess.run(self.argv(*words), capture_output=True, text=True, timeout=240)

    def explore(self, *options, habits=()):
        return self.cli("explore", *options, "--", *self.agent(*habits))

    @property
    def result(self):
        return json.loads((self.folder / ".agentic-chaos/explore.json").read_text())

    @property
    def found(self):
        return {(each["kind"], each["schedule"]) for each in self.result["findings"]}


@pytest.fixture
def world(tmp_path, monkeypatch):
    shutil.copy(Path(__file__).with_name("teller.py"), tmp_path)
    monkeypatch.chdir(tmp_path)
    with mock.serve() as model, bank.serve() as teller:
        for name, value in {**model.environment, "BANK_URL": teller.url}.items():
            monkeypatch.setenv(name, value)
        yield World(tmp_path, model, teller)
