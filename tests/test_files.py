import resource
import signal
import subprocess
import sys

import pytest

from agentic_chaos.support.errors import UsageError
from agentic_chaos.support.files import MAX_FILE_BYTES, read_json

SAVE = "import os, sys; from agentic_chaos.support.files import write_whole\n"


def test_a_kill_while_saving_leaves_the_earlier_file(tmp_path):
    path = tmp_path / "report.json"
    path.write_text("earlier")
    program = SAVE + (
        "def lines():\n"
        "    yield 'x' * 1_000_000\n"
        "    os.kill(os.getpid(), 9)\n"
        "write_whole(sys.argv[1], lines())"
    )
    assert subprocess.run([sys.executable, "-c", program, path]).returncode == -signal.SIGKILL
    assert path.read_text() == "earlier"


def test_a_full_disk_leaves_the_earlier_file_and_nothing_else(tmp_path):
    path = tmp_path / "report.json"
    path.write_text("earlier")
    done = subprocess.run(
        [sys.executable, "-B", "-c", SAVE + "write_whole(sys.argv[1], 'x' * 100_000)", path],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000)),
        capture_output=True,
        text=True,
    )
    assert f"Cannot write {path}: File too large." in done.stderr
    assert [each.read_text() for each in tmp_path.iterdir()] == ["earlier"]


def test_saving_to_stdout_adds_to_where_that_leads(tmp_path):
    log = tmp_path / "log"
    log.write_text("earlier\n")
    with log.open("a") as stdout:
        program = SAVE + "write_whole('/dev/stdout', 'later')"
        subprocess.run([sys.executable, "-c", program], stdout=stdout, check=True)
    assert log.read_text() == "earlier\nlater"


def test_input_past_a_limit_is_refused(tmp_path):
    path = tmp_path / "report.json"
    path.write_text("[" * 1_000_000)
    with pytest.raises(UsageError, match="nested too deeply"):
        read_json(path, "report")
    with path.open("w") as file:
        file.truncate(MAX_FILE_BYTES + 1)
    with pytest.raises(UsageError, match="limit of 1 GiB"):
        read_json(path, "report")
