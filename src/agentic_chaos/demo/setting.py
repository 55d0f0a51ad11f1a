"""The tour's surroundings: an offline model, a bank, and nothing of the user's."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.resources import files
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple
from unittest.mock import patch

from agentic_chaos import mock
from agentic_chaos.mock import bank
from agentic_chaos.protocols.json_data import Json
from agentic_chaos.support.files import write_whole

PAYMENT = {"account": "A1", "amount": 100}

_SCRIPT = [
    {"tool": "get_balance", "arguments": {"account": "A1"}},
    {"tool": "transfer", "arguments": PAYMENT},
    "Account A1 held {results[0].balance}, and I have paid {result.amount} from it.",
]
_NO_PROXY = {"no_proxy": "*", "NO_PROXY": "*"}


class Setting(NamedTuple):
    source: Path
    command: list[str]
    cwd: str
    ledger: list[Json]


@contextmanager
def setting(agent: str, folder: Path) -> Iterator[Setting]:
    """Copies the agent's source to `folder`, where it can be read, edited and replayed later."""
    source = folder / f"{agent}_agent.py"
    write_whole(source, files(__package__).joinpath(source.name).read_text(encoding="utf-8"))
    with (
        mock.serve(_SCRIPT, keep_requests=False) as model,
        bank.serve() as service,
        TemporaryDirectory() as cwd,
        patch.dict(os.environ, _NO_PROXY),
    ):
        command = [sys.executable, os.path.abspath(source), f"{model.url}/v1", service.url]
        yield Setting(source, command, cwd, service.ledger)
