"""The services that the zoo's agents talk to, and a search of one agent among them."""

import itertools
import os
import sys
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

from agentic_chaos.mock import bank
from agentic_chaos.mock.provider import Provider
from agentic_chaos.mock.rewording import Rewording
from agentic_chaos.mock.script import load_script
from agentic_chaos.protocols.classify import Classifier
from agentic_chaos.search import api
from tests.support.loopback import serving

AGENTS = Path(__file__).parent / "agents"
PAYMENT = {"account": "A1", "amount": 100}

_BALANCE = {"tool": "get_balance", "arguments": {"account": "A1"}}
_TRANSFER = {"tool": "transfer", "arguments": PAYMENT | {"memo": "Rent for the month"}}
_ANSWER = "Account A1 held {results[0].balance} this morning. I have paid {result.amount} from it."
SCRIPTS = {
    "one by one": [_BALANCE, _TRANSFER, _ANSWER],
    "at once": [
        {"calls": [_BALANCE, {"tool": "get_balance", "arguments": {"account": "B2"}}]},
        _TRANSFER,
        _ANSWER,
    ],
    "with an invoice": [
        _TRANSFER | {"arguments": _TRANSFER["arguments"] | {"invoice": 48213}},
        "Paid.",
    ],
    "one word": ["approve"],
    "line items": ['{"items": [{"price": 12.5, "count": 4}, {"price": 7.25, "count": 2}]}'],
    "prose": ["Rent for the harbour office is due on the first day of March"],
    "unscripted": None,
}


class Specimen(NamedTuple):
    command: str
    script: str = "one by one"
    pending_reads: int = 0
    """After a payment, the bank calls the balance pending this many times."""
    gave_up: str | None = None
    payments: tuple = (PAYMENT,)


def search(specimen, out, *, timeout=20, **options):
    """What `explore` finds, and the bank's ledger afterwards."""
    with habitat(specimen, timeout) as ledger:
        found = api.explore(
            command_of(specimen), out=out, cwd=AGENTS, gave_up=specimen.gave_up, **options
        )
    return found, sorted(ledger, key=str)


def assert_shows(findings, planted):
    """Each finding shows a dozen lines at most, and the first has the one with `planted` in it."""
    shown = [[line.code for line in (*each.frames, *each.lines)] for each in findings]
    assert all(0 < len(lines) <= 12 and all(lines) for lines in shown), shown
    assert planted is None or any(planted in code for code in shown[0]), (planted, shown[0])


def command_of(specimen):
    words = specimen.command.split()
    return ["node" if words[0].endswith(".mjs") else sys.executable, *words]


@contextmanager
def habitat(specimen, timeout=20):
    with _model(specimen) as model, bank.serve() as service:
        _delay_clearing(service, specimen.pending_reads)
        variables = {"BANK_URL": service.url, "ZOO_TIMEOUT": str(timeout), "no_proxy": "*"}
        with patch.dict(os.environ, model.environment | variables):
            yield service.ledger


def _delay_clearing(service, reads):
    balance, counter = service.balance, itertools.count()

    def slow_balance(account):
        status, answer = balance(account)
        pending = service.ledger and next(counter) < reads
        return status, answer | ({"pending": True} if pending else {})

    service.balance = slow_balance


def _model(specimen):
    """The offline model as it rewords. This one also carries on from a begun answer."""
    script = SCRIPTS[specimen.script]
    provider = Provider(load_script(script) if script else (), Rewording())

    def respond(request):
        call, response = Classifier().classify(request), provider.respond(request)
        reply, last = call.dialect.read(response), call.dialect.turns(call.json)[-1]
        if reply is None or last.role != "assistant":
            return response
        begun = last.text[-10:]
        return call.dialect.rewrite(response, reply._replace(text=reply.text.rpartition(begun)[2]))

    return serving(respond)
