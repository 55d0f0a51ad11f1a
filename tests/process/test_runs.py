import fcntl
import os
import shutil
import signal
import socket
import subprocess
import sys
import termios
from collections import Counter
from pathlib import Path

import pytest

from agentic_chaos.in_agent import variables
from agentic_chaos.process import output
from agentic_chaos.process.agent import Agent
from agentic_chaos.process.launcher import Launcher
from agentic_chaos.support.errors import UsageError
from tests.support.environments import ROOT
from tests.support.launching import Scripted, agent_in, finish, is_alive, launch, start
from tests.support.raw_server import RawServer
from tests.support.waiting import wait_until


def test_an_interpreter_without_the_product_gains_only_our_packages(tmp_path, monkeypatch):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "bare"], check=True)
    (tmp_path / "site").mkdir()
    (tmp_path / "site" / "sitecustomize.py").write_text("mine = True")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"))
    source = """
        import importlib.util, sitecustomize, sys
        from calls import call
        print(sys.path, sitecustomize.mine, importlib.util.find_spec("pydantic"))
        if sys.argv[1:]: print(call("model"))
    """
    agent = agent_in(tmp_path, source, "call", python=tmp_path / "bare" / "bin" / "python")
    alone = subprocess.check_output(agent.command[:2], cwd=tmp_path, text=True)
    handler = Scripted()
    ending = launch(agent, handler)
    assert (ending.stdout, ending.hooked) == (f"{alone}ok\n", True)
    assert [request.stack for request in handler.requests] == [("calls.py:4", "agent.py:4")]


def test_threads_tasks_forks_and_subprocesses_share_one_handler(tmp_path):
    source = """
        import asyncio, os, subprocess, sys
        from concurrent.futures import ThreadPoolExecutor
        from calls import acall, call
        call("first")
        if (pid := os.fork()) == 0:
            os._exit(any(call("fork") != "ok" for _ in range(20)))
        assert set(ThreadPoolExecutor(16).map(call, ["thread"] * 100)) == {"ok"}
        async def tasks(): await asyncio.gather(*(acall("task") for _ in range(20)))
        asyncio.run(tasks())
        subprocess.run([sys.executable, "-c", "import calls; calls.call('child')"])
        assert os.waitpid(pid, 0)[1] == 0
    """
    handler = Scripted()
    assert launch(agent_in(tmp_path, source), handler).exit_code == 0
    seen = Counter(request.url.rpartition("/")[2] for request in handler.requests)
    assert seen == {"first": 1, "fork": 20, "thread": 100, "task": 20, "child": 1}


def test_stopping_keeps_the_output_interrupts_calls_and_ends_descendants(tmp_path):
    source = """
        import subprocess; from calls import call
        print(subprocess.Popen(["sleep", "99"]).pid)
        print(subprocess.Popen(["sleep", "99"], start_new_session=True).pid)
        call("stall")
    """
    with Launcher(agent_in(tmp_path, source)) as launcher:
        handler = start(launcher)
        wait_until(lambda: handler.requests)
        assert handler.run.wait(0.05) is None
        assert handler.run.cpu_seconds() > 0
        handler.run.stop("enough")
        ending = handler.run.wait(60)
        assert handler.interruptions == ["closed"]
    assert (ending.stopped, ending.crash, len(ending.stdout.split())) == ("enough", None, 2)
    wait_until(lambda: not any(map(is_alive, ending.stdout.split())))


def test_a_flood_stops_the_run(monkeypatch):
    monkeypatch.setattr(output, "MAX_OUTPUT_BYTES", 1000)
    ending = launch(Agent(("yes",)))
    assert (ending.stopped, len(ending.stdout)) == ("flooded", 1000)


def test_echoed_output_is_shown_and_kept(capfd):
    ending = launch(Agent(("sh", "-c", "echo out; echo err >&2; exit 4")), echo=True)
    assert capfd.readouterr() == ("out\n", "err\n")
    assert ending[:3] == (4, "out\n", "err\n")


@pytest.mark.parametrize("address", ["{port}/" + "0" * 32, "{closed}/token"])
def test_without_a_working_link_no_real_call_is_made(tmp_path, address):
    source = """
        import os, subprocess, sys
        port = os.environ["AGENTIC_CHAOS_LINK"].partition("/")[0]
        os.environ["AGENTIC_CHAOS_LINK"] = sys.argv[1].replace("{port}", port)
        pay = "import sys, urllib.request as u; u.urlopen(sys.argv[1])"
        sys.exit(subprocess.call([sys.executable, "-c", pay, sys.argv[2]]))
    """
    handler = Scripted()
    with RawServer() as server, socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = address.replace("{closed}", str(closed.getsockname()[1]))
        ending = launch(agent_in(tmp_path, source, address, f"{server.url}/real"), handler)
    assert (ending.exit_code, server.requests, handler.requests) == (1, [], [])


def test_a_failing_handler_is_our_bug_and_no_real_call_is_made(tmp_path):
    class Broken(Scripted):
        def open(self, request):
            raise KeyError("oops")

    source = "import sys, urllib.request as u; u.urlopen(sys.argv[1])"
    with RawServer() as server, Launcher(agent_in(tmp_path, source, server.url)) as launcher:
        handler = start(launcher, Broken())
        handler.run.wait(60)
    assert "KeyError: 'oops'" in handler.bugs[0]
    assert server.requests == []


def test_marks_arrive_and_secrets_are_learnt_from_every_source(tmp_path, monkeypatch):
    monkeypatch.setenv("FIRST_KEY", "from-the-environment")
    (tmp_path / ".env").write_bytes(b"\xef\xbb\xbfMY_TOKEN='from-the-dotenv-file'\r\nB=theirs\r\n")
    source = """
        import os
        from agentic_chaos.in_agent.link.client import mark
        os.environ["LATE_SECRET"] = "set-while-running"
        mark(True); mark(False, "no luck")
        print(os.getenv("A"), os.getenv("B"), os.getenv("FIRST_KEY"))
    """
    defaults = tuple((name, "ours") for name in ("A", "B", "FIRST_KEY"))
    agent = agent_in(tmp_path, source, "--api-key", "on-the-command-line", env=defaults)
    with Launcher(agent) as launcher:
        ending = finish(launcher)
    assert (ending.marked, ending.stdout) == (
        (False, "no luck"),
        "ours None from-the-environment\n",
    )
    secrets = "from-the-environment from-the-dotenv-file set-while-running on-the-command-line"
    assert launcher.redactor.text(secrets).split() == ["[redacted]"] * 4


def test_a_descendant_with_a_stripped_environment_finds_its_run():
    find = "from agentic_chaos.in_agent.link.client import *; print(ancestors_address())"
    script = f'echo "${variables.LINK}"; env -i "$0" -c "$1"; true'
    ending = launch(Agent(("sh", "-c", script, sys.executable, find)))
    given, found = ending.stdout.split()
    assert given == found


LAUNCHING = """
import sys
from tests.support.launching import *
with Launcher(Agent((sys.executable, "-c", sys.argv[1]))) as launcher:
    if sys.argv[2] == "fork":
        assert launcher.warm(finish(launcher, profile=True)) is None
    open(sys.argv[3] + "/go", "w").close()
    ending = start(launcher, capture=sys.argv[2] != "through", fork=True).run.wait()
print(ending.exit_code, ending.interrupted)
"""
LINGERING = """
import os, subprocess, time
if os.path.exists("{0}/go"):
    child = subprocess.Popen(["sleep", "99"])
    with open("{0}/pids", "w") as file: print(os.getpid(), os.getppid(), child.pid, file=file)
    time.sleep(99)
"""


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGTERM, signal.SIGINT])
@pytest.mark.parametrize("mode", ["fresh", "fork", "through"])
def test_no_child_outlives_us(tmp_path, mode, ending):
    command = [sys.executable, "-c", LAUNCHING, LINGERING.format(tmp_path), mode, tmp_path]
    us = subprocess.Popen(
        command,
        cwd=ROOT,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    pids = tmp_path / "pids"
    wait_until(lambda: pids.exists() and pids.read_text())
    us.send_signal(ending)
    said = us.communicate(timeout=60)[0]
    wait_until(lambda: not any(map(is_alive, pids.read_text().split())))
    if mode == "through" and ending != signal.SIGKILL:
        assert said.split() == [b"%d" % -ending, b"%d" % ending]


def test_runs_leave_no_descriptor_behind():
    with Launcher(Agent(("true",))) as launcher:
        before = set(os.listdir("/dev/fd"))
        for _ in range(20):
            finish(launcher)
        wait_until(lambda: len(os.listdir("/dev/fd")) <= len(before))


@pytest.mark.parametrize(
    ("agent", "message"),
    [
        (Agent(()), "No command"),
        (Agent(("no-such-program",)), "Command not found: 'no-such-program'"),
        (Agent((__file__,)), "Try: -- python "),
        (Agent(("true",), cwd="/no/such/folder"), "No such folder"),
        (Agent(("true",), upstreams=("localhost:80",)), "--upstream needs an http"),
        (Agent(("true",), upstreams=("http://localhost:port",)), "--upstream needs an http"),
        (Agent(("true",), routes=("NO_SUCH_VARIABLE",)), "NO_SUCH_VARIABLE: that .* is not set"),
    ],
)
def test_bad_input_is_refused_before_anything_starts(agent, message):
    with pytest.raises(UsageError, match=message):
        Launcher(agent)


def installed_python(version):
    from_pyenv = Path.home().glob(f".pyenv/versions/{version}.*/bin/python")
    for python in filter(None, (*from_pyenv, shutil.which(f"python{version}"))):
        if subprocess.run([python, "-V"], capture_output=True).returncode == 0:
            return python
    return None


@pytest.mark.parametrize("version", ["3.9", "3.10", "3.12", "3.13"])
def test_the_agent_may_run_on_another_python(tmp_path, version):
    python = installed_python(version)
    if not python:
        pytest.skip(f"Python {version} is not installed")
    if version == "3.9":
        ending = launch(agent_in(tmp_path, "print('unharmed')", python=python))
        assert (*ending[:3], ending.hooked) == (0, "unharmed\n", "", False)
        return
    source = "import time, calls; calls.call('limited'); time.sleep(300); print('done')"
    with Launcher(agent_in(tmp_path, source, python=python)) as launcher:
        mode = {"virtual_time": True, "sandbox": "trial"}
        assert launcher.warm(finish(launcher, profile=True, **mode)) is None
        assert finish(launcher, fork=True, **mode)[:3] == (0, "done\n", "")


def test_on_a_terminal_the_child_reads_the_keyboard_and_gets_one_interrupt(tmp_path):
    asking = """
import signal, time
seen = []
signal.signal(signal.SIGINT, lambda *_: seen.append(1))
print("hello", input(), flush=True)
while not seen: time.sleep(0.01)
time.sleep(0.2); exit(len(seen) + 10)
"""
    keyboard, terminal = os.openpty()
    us = subprocess.Popen(
        [sys.executable, "-c", LAUNCHING, asking, "through", tmp_path],
        cwd=ROOT,
        stdin=terminal,
        stdout=subprocess.PIPE,
        start_new_session=True,
        preexec_fn=lambda: (
            fcntl.ioctl(0, termios.TIOCSCTTY, 0),
            signal.signal(signal.SIGINT, signal.SIG_DFL),
        ),
    )
    with us, open(keyboard, "wb", buffering=0) as keys, open(terminal):
        keys.write(b"you\n")
        assert us.stdout.readline() == b"hello you\n"
        keys.write(b"\x03")
        assert us.communicate(timeout=60)[0].split() == [b"11", b"%d" % signal.SIGINT]
