"""The warm process imports beside the clean run, and repeats none of its lasting work."""

import socket
import sys
import threading
from pathlib import Path

import pytest

import agentic_chaos

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="runs start afresh elsewhere")

# Enough imports on either side for the warm process to be started, and then to be told to go on.
LIBRARY = """
import os, socket, time, urllib.request, asyncio, email.mime.text, xml.dom.minidom
time.sleep(0.3)
{work}
import unittest.mock, sqlite3, decimal, multiprocessing.pool, xmlrpc.server, logging.handlers
import concurrent.futures.process, doctest, tarfile, wsgiref.simple_server, mailbox, imaplib
time.sleep(0.3)
"""
AGENT = """
import library, os, urllib.request
print(library.seen, urllib.request.urlopen(os.environ["BANK_URL"] + "/balance?account=B2").read())
{after}
"""


@pytest.fixture
def explore(world, monkeypatch):
    def search(work, after=""):
        (packages := Path("site-packages")).mkdir()
        (packages / "library.py").write_text("seen = None" + LIBRARY.format(work=work))
        monkeypatch.setenv("PYTHONPATH", str(packages.resolve()))
        Path("agent.py").write_text(AGENT.format(after=after))
        return agentic_chaos.explore([sys.executable, "agent.py"], faults="latency")

    return search


@pytest.mark.parametrize("level", ["private", "confined"])
def test_a_payment_made_on_import_is_made_once(explore, world, monkeypatch, level):
    monkeypatch.setenv("AGENTIC_CHAOS_SANDBOX", level)
    body = b'{"account": "A1", "amount": 1}'

    found = explore(f"urllib.request.urlopen(os.environ['BANK_URL'] + '/transfer', {body})")

    assert (found.verdict, len(world.bank.ledger)) == ("passed", 1)


def test_a_connection_made_on_import_is_made_once(explore, monkeypatch):
    monkeypatch.setenv("AGENTIC_CHAOS_SANDBOX", "confined")
    connections = []
    with socket.create_server(("127.0.0.1", 0)) as server:
        accept = lambda: connections.append(server.accept()[0].close())  # noqa: E731
        (first := threading.Thread(target=accept)).start()
        found = explore(f"socket.create_connection({server.getsockname()}).sendall(b'\\0\\1')")
        first.join()
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            accept()

    assert "cannot be replayed" in found.reason


def test_a_library_reads_files_as_they_were_before_the_clean_run(explore):
    Path("state").write_text("before")

    found = explore("seen = open('state').read()", after="open('state', 'w').write('after')")

    if found.sandbox != "private":
        pytest.skip("needs the private sandbox")
    assert found.results[0].stdout.startswith("before")
    assert Path("state").read_text() == "after"
