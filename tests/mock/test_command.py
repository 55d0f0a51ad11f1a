import re
import signal
import subprocess
from pathlib import Path

import pytest
import requests

from agentic_chaos import mock
from agentic_chaos.mock.script import load_script
from tests.support.running import CHAOS

COMMAND = [*CHAOS, "mock"]
MANUAL = Path(__file__).parents[2] / "docs" / "mock.md"


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_it_prints_exports_follows_its_script_and_stops_cleanly(tmp_path, stop):
    (tmp_path / "s.json").write_text('["Hello."]')
    arguments = ["--port", "0", "--script", tmp_path / "s.json"]
    with subprocess.Popen([*COMMAND, *arguments], stdout=subprocess.PIPE, text=True) as process:
        try:
            export = next(
                line for line in process.stdout if line.startswith("export OPENAI_BASE_URL=")
            )
            url = export.strip().partition("=")[2]
            reply = requests.post(
                f"{url}/responses", json={"model": "m", "input": "hi"}, timeout=30
            )
        finally:
            process.send_signal(stop)
    assert reply.json()["output"][0]["content"][0]["text"] == "Hello."
    assert process.returncode == 0


def test_a_port_in_use_is_one_line_and_exit_2():
    with mock.serve() as server:
        port = server.url.rpartition(":")[2]
        done = subprocess.run(
            [*COMMAND, "--port", port], capture_output=True, text=True, timeout=60
        )
    assert (done.returncode, done.stdout) == (2, "")
    assert done.stderr == f"Error: Port {port} is in use. Choose another with --port.\n"


def test_the_manuals_two_scripts_are_the_same(tmp_path):
    scripts = []
    for suffix in ("toml", "json"):
        path = tmp_path / f"script.{suffix}"
        path.write_text(re.search(rf"```{suffix}\n(.*?)```", MANUAL.read_text(), re.DOTALL)[1])
        scripts.append(load_script(path))
    assert scripts[0] == scripts[1]
