"""A write that a search cannot intercept is never repeated."""

import sys

import pytest

import agentic_chaos
from agentic_chaos import mock
from agentic_chaos.support.errors import UsageError

QUICK = {"faults": "server_error", "max_trials": 1}


def test_a_recording_made_behind_proxies_needs_them_all_again(world, monkeypatch):
    monkeypatch.setenv("AGENTIC_CHAOS_SANDBOX", "confined")
    upstream, route = {"upstream": world.model.url}, {"route": "BANK_URL"}
    agentic_chaos.explore(world.agent(), **QUICK, **upstream, **route, expect="100")
    for options in ({}, upstream):
        with pytest.raises(UsageError, match="proxy at BANK_URL"):
            agentic_chaos.replay("4:server_error", world.agent(), **options)
    with pytest.raises(UsageError, match="proxy at BANK_URL"):
        agentic_chaos.explore(world.agent(), recording=".agentic-chaos/recording.jsonl", **upstream)
    flags = ["--upstream", world.model.url, "--route", "BANK_URL"]
    done = world.cli("replay", "4:server_error", *flags, "--", *world.agent())
    assert (done.returncode, len(world.bank.ledger)) == (1, 1)
    assert "made with --expect, which this run lacks" in done.stderr


def test_an_agent_that_restarts_itself_without_the_hooks_is_searched_all_the_same(world):
    program = """
import os, sys, urllib.request
urllib.request.urlopen(os.environ["BANK_URL"] + "/balance?account=A1").read()
kept = {name: os.environ[name] for name in ("BANK_URL", "OPENAI_BASE_URL", "OPENAI_API_KEY")}
os.execve(sys.executable, [sys.executable, "teller.py"], kept)
"""
    found = agentic_chaos.explore([sys.executable, "-c", program], **QUICK)
    assert (found.verdict, len(world.bank.ledger)) == ("failed", 1)


SOCKET_AGENT = """
import os, sys, urllib.request
def open_websocket():
    import http.client
    connection = http.client.HTTPConnection(os.environ["FEED_URL"].removeprefix("http://"))
    connection.request("GET", "/", headers={"Upgrade": "websocket", "Connection": "Upgrade"})
    connection.getresponse()
try:
    urllib.request.urlopen(os.environ["BANK_URL"] + "/balance?account=A1").read()
except OSError:
    open_websocket()
if sys.argv[1] == "always":
    open_websocket()
"""


@pytest.mark.parametrize(("when", "opened"), [("always", 1), ("on error", 0)])
def test_no_trial_opens_a_websocket(world, monkeypatch, when, opened):
    with mock.serve() as feed:
        monkeypatch.setenv("FEED_URL", feed.url)
        found = agentic_chaos.explore([sys.executable, "-c", SOCKET_AGENT, when], **QUICK)
        assert (found.verdict, len(feed.requests)) == ("inconclusive", opened)
    assert "a WebSocket to 127.0.0.1" in f"{found.reason} {found.inconclusive}"
