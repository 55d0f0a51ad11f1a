import os
import ssl
import sys
from contextlib import contextmanager

import pytest

from agentic_chaos.process.agent import Agent
from agentic_chaos.process.launcher import Launcher
from tests.support.launching import Scripted, agent_in, finish, is_alive, start
from tests.support.raw_server import RawServer
from tests.support.waiting import wait_until

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="runs start afresh elsewhere")


@contextmanager
def warmed(agent):
    with Launcher(agent) as launcher:
        clean = finish(launcher, profile=True)
        assert launcher.warm(clean) is None
        yield launcher, clean


@pytest.fixture
def library(tmp_path, monkeypatch):
    packages = tmp_path / "site-packages"
    packages.mkdir()
    monkeypatch.setenv("PYTHONPATH", str(packages))
    return (packages / "library.py").write_text


SURROUNDINGS = """
import atexit, os, sys, threading, time
sys.stdout.reconfigure(encoding="utf-16-le"); sys.stdout.reconfigure(encoding="utf-8")
print(sys.argv, sys.path, __name__, globals().get("__file__"), sorted(globals()), sys.stdin.read())
print(sorted(name for name in os.environ if not name.startswith("AGENTIC")), os.getpgrp() == os.getpid())
left_open = open("left-open", "w"); left_open.write("flushed")
atexit.register(print, "at exit")
threading.Thread(target=lambda: (time.sleep(0.05), print("thread"))).start()
sys.exit("farewell")
"""  # noqa: E501


@pytest.mark.parametrize(
    "words",
    [["agent.py"], ["-m", "agent"], ["-Bmagent"], ["-c", SURROUNDINGS]],
    ids=["script", "module", "glued", "string"],
)
def test_a_fork_behaves_as_a_fresh_process_does(tmp_path, words):
    agent = agent_in(tmp_path, SURROUNDINGS, stdin=b"typed")
    with warmed(agent._replace(command=(sys.executable, *words, "-x", "y"))) as (launcher, clean):
        (tmp_path / "left-open").unlink()
        fork = finish(launcher, fork=True)
    assert (clean.forked, fork.forked) == (False, True)
    assert fork[:3] == clean[:3]
    assert (fork.exit_code, fork.stderr) == (1, "farewell\n")
    assert fork.stdout.endswith("thread\nat exit\n")
    assert (tmp_path / "left-open").read_text() == "flushed"


def test_a_fork_crashes_as_a_fresh_process_does(tmp_path):
    with warmed(agent_in(tmp_path, "def f():\n    {}['x']\nf()")) as (launcher, clean):
        fork = finish(launcher, fork=True)
    assert (fork.crash, fork.stderr, fork.exit_code) == (clean.crash, clean.stderr, 1)
    assert fork.crash.where == "agent.py:2"


def test_libraries_load_once_and_the_agents_own_modules_every_time(tmp_path, library):
    library("import os; pid = os.getpid()")
    (tmp_path / "own.py").write_text("import os; pid = os.getpid()")
    source = "import library, own, random; print(library.pid, own.pid, random.random())"
    agent = agent_in(tmp_path, source)
    through_a_shell = ("sh", "-c", 'exec "$@"', "sh", *agent.command)
    with warmed(agent._replace(command=through_a_shell)) as (launcher, clean):
        runs = [start(launcher, fork=True).run for _ in range(4)]
        libraries, owns, draws = zip(*(run.wait(60).stdout.split() for run in runs), strict=True)
    assert "library" in clean.modules and "own" not in clean.modules
    assert [len(set(column)) for column in (libraries, owns, draws)] == [1, 4, 4]
    assert not is_alive(libraries[0])


def test_a_library_sees_the_variables_that_the_agent_set_first(tmp_path, library):
    library("import os; seen = os.environ['COLOUR']; os.environ['FROM_LIBRARY'] = 'yes'")
    source = """
        import os
        print(os.environ.get("COLOUR"))
        os.environ["COLOUR"] = "red"
        import library
        os.environ["COLOUR"] = "blue"
        print(library.seen, os.environ["FROM_LIBRARY"])
    """
    with warmed(agent_in(tmp_path, source)) as (launcher, clean):
        assert finish(launcher, fork=True).stdout == clean.stdout == "None\nred yes\n"


def test_a_library_sees_the_folder_and_the_lack_of_a_variable(tmp_path, library, monkeypatch):
    library("import os; seen = os.getcwd(), os.environ.get('COLOUR')")
    monkeypatch.setenv("COLOUR", "red")
    source = """
        import os
        print(os.getcwd() == "/usr", os.environ.pop("COLOUR"))
        os.chdir("/usr")
        import library
        print(*library.seen)
    """
    with warmed(agent_in(tmp_path, source)) as (launcher, clean):
        assert finish(launcher, fork=True).stdout == clean.stdout == "False red\n/usr None\n"


def test_an_import_calls_nothing_that_a_detector_of_blocking_calls_has_replaced(tmp_path, library):
    library("print('imported')")
    source = """
        import os
        getcwd, os.getcwd = os.getcwd, lambda: 1 / 0
        import library
        os.getcwd = getcwd
    """
    with Launcher(agent_in(tmp_path, source)) as launcher:
        assert finish(launcher, profile=True)[:2] == (0, "imported\n")


def test_forks_have_virtual_time_only_when_asked(tmp_path):
    source = "import time; from calls import call; call('first') == 429 and time.sleep(300)"

    class Limiting(Scripted):
        def _exchange(self, action):
            return super()._exchange("limited")

    with warmed(agent_in(tmp_path, source)) as (launcher, _):
        trial = finish(launcher, Limiting(), fork=True, virtual_time=True)
        waiting = start(launcher, Limiting(), fork=True)
        wait_until(lambda: waiting.requests)
        assert waiting.run.wait(0.2) is None
    assert trial.forked and trial.seconds > 300


def test_a_command_that_does_more_than_run_python_is_not_forked():
    command = ("sh", "-c", '"$0" -c pass; echo more', sys.executable)
    with Launcher(Agent(command)) as launcher:
        assert "not a single Python" in launcher.warm(finish(launcher, profile=True))


def test_runs_start_afresh_once_the_warm_process_is_gone(tmp_path):
    with warmed(agent_in(tmp_path, "import os; print(os.getppid())")) as (launcher, _):
        server = int(finish(launcher, fork=True).stdout)
        os.kill(server, 9)
        wait_until(lambda: not is_alive(server))
        ending = finish(launcher, fork=True)
    assert (ending.forked, ending.exit_code) == (False, 0)


def test_a_fork_verifies_certificates_though_it_loads_them_late(tmp_path, library):
    trustme = pytest.importorskip("trustme")
    library("")
    authority, tls = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    authority.cert_pem.write_to_path(tmp_path / "site-packages" / "trusted.pem")
    trustme.CA().cert_pem.write_to_path(tmp_path / "site-packages" / "other.pem")
    source = """
        import ssl, sys, urllib.request
        for name in ("trusted", "other", "missing"):
            try:
                context = ssl.create_default_context(cafile=f"site-packages/{name}.pem")
                print(urllib.request.urlopen(sys.argv[1], context=context).status)
            except OSError as error:
                print(type(getattr(error, "reason", error)).__name__)
    """
    with (
        RawServer(tls=tls) as server,
        warmed(agent_in(tmp_path, source, f"{server.url}/real")) as (launcher, _),
    ):
        said = finish(launcher, fork=True).stdout.split()
    assert said == ["200", "SSLCertVerificationError", "FileNotFoundError"]


def test_deferred_schemas_that_the_run_used_are_built_ahead(tmp_path, library):
    library(
        "from pydantic import BaseModel\n"
        "class Used(BaseModel, defer_build=True): x: int\n"
        "class Unused(BaseModel, defer_build=True): x: int\n"
    )
    source = """
        from library import Unused, Used
        print(Used.__pydantic_complete__, Unused.__pydantic_complete__, Used(x="1").x)
    """
    with warmed(agent_in(tmp_path, source)) as (launcher, clean):
        assert (clean.stdout, finish(launcher, fork=True).stdout) == (
            "False False 1\n",
            "True False 1\n",
        )
