"""The command where the system offers less than usual."""

import os
import subprocess
import sys
import venv

import pytest

from tests.support.running import CHAOS, finish, world_in

PATIENT = """
for _ in range(2):
    try:
        with urllib.request.urlopen(os.environ["BANK_URL"] + "/balance?account=A1", timeout=1):
            break
    except OSError:
        time.sleep(0.1)
"""
WITHOUT_POSIX = """
import os, signal, sys
sys.modules["uvloop"] = sys.modules["fcntl"] = sys.modules["resource"] = None
for module, names in {
    os: "fork register_at_fork killpg setsid getpgid sched_getaffinity",
    signal: "SIGKILL SIGHUP SIGQUIT SIGCHLD SIGALRM SIGUSR1 getitimer setitimer pthread_kill",
}.items():
    for name in names.split():
        vars(module).pop(name, None)
"""


def test_a_search_needs_no_fork_uvloop_or_posix_signals(tmp_path):
    home = tmp_path / "venv"
    venv.create(home, symlinks=True)
    (packages,) = home.glob("lib/*/site-packages")
    (packages / "without_posix.py").write_text(WITHOUT_POSIX)
    (packages / "without_posix.pth").write_text("import without_posix\n")
    # Here psutil is its Linux build, which needs what a system without POSIX would not.
    start = f"import psutil{WITHOUT_POSIX}from agentic_chaos.cli.main import main;main()"
    ours = sys.executable, "-c", start
    with world_in(tmp_path) as world:
        agent = home / "bin" / "python", world.script(PATIENT)[1]
        words = [*ours, "explore", "--faults", "stall", "--route", "BANK_URL", "--", *agent]
        done = subprocess.run(words, cwd=tmp_path, env=world.environment, capture_output=True)
        assert done.returncode == 0, done.stderr
        (trial,) = world.saved(".agentic-chaos/explore.json")["results"]
    assert b"starts afresh" in done.stderr
    assert trial["outcome"] == "right"


@pytest.mark.parametrize("redirection", ["<&- >&- 2>&-", "2>&1"], ids=["closed", "reader gone"])
def test_a_search_that_nobody_reads_keeps_its_results_and_exit_code(tmp_path, redirection):
    reader, writer = os.pipe()
    os.close(reader)
    with world_in(tmp_path) as world, open(writer, "wb") as pipe:
        words = [*CHAOS, "explore", "--faults", "server_error", "--", *world.script(PATIENT)]
        shell = ["sh", "-c", f'exec "$@" {redirection}', "sh", *words]
        done = subprocess.run(shell, cwd=tmp_path, env=world.environment, stdout=pipe)
        verdict = world.saved(".agentic-chaos/explore.json")["verdict"]
    assert (done.returncode, verdict) == (0, "passed")


def test_written_tests_never_replace_the_users_own(tmp_path):
    (tmp_path / "test_mine.py").write_text("def test_mine(): ...\n")
    with world_in(tmp_path) as world:
        agent = world.script("pay()['ok']")
        done = finish(world.start("explore", "--write-tests", "test_mine.py", "--", *agent))
        assert (done.returncode, world.bank.ledger) == (2, [])
    assert "would replace test_mine.py" in done.stderr
