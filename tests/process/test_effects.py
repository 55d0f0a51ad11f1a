import socket
import sys

import pytest

from agentic_chaos.process.agent import Agent
from tests.support.launching import agent_in, launch
from tests.support.raw_server import RawServer

ATTEMPT = """
import os, pathlib, shutil, smtplib, socket, sqlite3, subprocess, sys, tempfile
import anyio, asyncio, logging.handlers, uvloop
for number, line in enumerate(sys.argv[1].splitlines()):
    try:
        exec(compile("\\n" * number + line, "work.py", "exec"))
    except OSError:
        print("refused")
"""


@pytest.fixture
def home(tmp_path):
    folder = tmp_path / "home"
    (folder / "data").mkdir(parents=True)
    (folder / "data" / "ledger").write_text("kept")
    return folder


def library(folder, monkeypatch, source):
    packages = folder.parent / "site-packages"
    packages.mkdir()
    (packages / "library.py").write_text(source)
    monkeypatch.setenv("PYTHONPATH", str(packages))


def attempt(folder, *lines, effects="block"):
    ending = launch(agent_in(folder, ATTEMPT, "\n".join(lines)), effects=effects)
    assert (ending.exit_code, ending.stderr) == (0, "")
    return ending


def test_every_kind_of_work_is_refused_and_nothing_changes(home):
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
        work = [
            ("file", "open('data/ledger', 'a')"),
            ("file", "pathlib.Path('data/ledger').write_text('')"),
            ("file", "os.open('data/ledger', os.O_RDWR)"),
            ("file", "os.truncate('data/ledger', 0)"),
            ("file", "os.remove('data/ledger')"),
            ("file", "shutil.rmtree('data')"),
            ("file", "shutil.copy('agent.py', 'data/ledger')"),
            ("file", "os.replace(tempfile.mkstemp(dir='..')[1], 'data/ledger')"),
            ("file", "os.rename('data/ledger', tempfile.mkdtemp(dir='..') + '/away')"),
            ("database", "sqlite3.connect('data/bank.db')"),
            ("program", "subprocess.run(['rm', 'data/ledger'])"),
            ("program", "os.system('rm data/ledger')"),
            ("socket", f"logging.handlers.SocketHandler('127.0.0.1', {port}).makeSocket()"),
            ("socket", f"uvloop.run(asyncio.open_connection('127.0.0.1', {port}))"),
            ("socket", f"smtplib.SMTP('127.0.0.1', {port}, 'localhost')"),
            (
                "socket",
                f"anyio.run(anyio.connect_tcp, '127.0.0.1', {port})",
            ),
        ]
        ending = attempt(home, *(line for _, line in work))
    assert ending.stdout.split() == ["refused"] * len(work)
    assert [effect.kind for effect in ending.effects] == [kind for kind, _ in work]
    assert all(effect.blocked for effect in ending.effects)
    assert [(p.name, p.read_text()) for p in (home / "data").iterdir()] == [("ledger", "kept")]


def test_watching_lists_the_work_and_lets_it_happen(home):
    ending = launch(agent_in(home, "pass\nopen('out', 'w').write('hi')"), effects="watch")
    assert ending.effects == (("file", str(home / "out"), "agent.py:2", False),)
    assert (home / "out").read_text() == "hi"


def test_scratch_work_logs_probes_and_intercepted_calls_do_not_count(home, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(home.parent))
    with RawServer() as server:
        urls = f"[{server.url + '/real'!r}, {server.url + '/alone'!r}]"
        ending = attempt(
            home,
            "open('data/ledger').read(); open(os.devnull, 'w'); socket.socketpair()",
            "with tempfile.TemporaryDirectory() as d: open(d + '/scratch', 'w').close()",
            "tempfile.TemporaryFile().close(); tempfile.NamedTemporaryFile().close()",
            "open(os.path.join(tempfile.gettempdir(), 'scratch'), 'w').close()",
            "d = tempfile.gettempdir() + '/mine'; os.makedirs(d); open(d + '/scratch', 'w')",
            "sqlite3.connect(':memory:'); import calls",
            "import logging; logging.FileHandler('agent.log').close()",
            "import platform; platform.processor()",
            f"import urllib.request; list(map(urllib.request.urlopen, {urls}))",
            f"import requests; list(map(requests.get, {urls}))",
            f"import asyncio, httpx; [asyncio.run(httpx.AsyncClient().get(u)) for u in {urls}]",
        )
        assert len(server.requests) == 6
    assert (ending.effects, ending.stdout) == ((), "")


def test_paths_in_the_temp_folder_count_when_they_were_prepared_for_the_agent(home, monkeypatch):
    temp = home.parent / "temp"
    (temp / "prepared").mkdir(parents=True)
    monkeypatch.setenv("TMPDIR", str(temp))
    monkeypatch.setenv("LEDGER", f"sqlite:///{temp}/handed")
    ending = attempt(home, f"open('{temp}/handed', 'w')", f"open('{temp}/prepared/ledger', 'w')")
    assert ending.stdout.split() == ["refused"] * 2


def test_a_librarys_tools_count_but_its_upkeep_does_not(home, monkeypatch):
    source = """
import os, subprocess
open("made-on-import", "w").close()
def write(path): os.makedirs(os.path.dirname(path), exist_ok=True); open(path, "w").close()
def shell(command): subprocess.run(command, shell=True, capture_output=True)
"""
    library(home, monkeypatch, source)
    ending = attempt(
        home,
        "import library; library.write('.cache/library/state'); library.shell('uname -a')",
        "library.write('data/ledger')",
        "library.shell('uname -a > data/ledger')",
    )
    assert [effect.kind for effect in ending.effects] == ["file", "program"]
    assert (home / "data" / "ledger").read_text() == "kept"


def test_a_database_driver_that_connects_from_c_is_refused(home, monkeypatch):
    library(home, monkeypatch, "")
    (home.parent / "site-packages" / "psycopg2.py").write_text("def connect(dsn): print('real')")
    ending = attempt(home, "import psycopg2; psycopg2.connect('dbname=bank')")
    assert (ending.stdout, ending.effects[0][:2]) == ("refused\n", ("socket", "psycopg2"))


def test_an_installed_agent_is_guarded_too(home, monkeypatch):
    library(home, monkeypatch, "open('data/ledger', 'w')")
    ending = launch(Agent((sys.executable, "-m", "library"), str(home)), effects="block")
    assert ending.crash.type == "PermissionError"
    assert (home / "data" / "ledger").read_text() == "kept"
