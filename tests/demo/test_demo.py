import ast
import json
import os
import shlex
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

from agentic_chaos import demo
from agentic_chaos.cli.commands import demo_tour
from agentic_chaos.cli.main import app
from tests.support.running import CHAOS

KEY = "sk-the-users-own-key-0123456789"


def test_the_tour_needs_nothing_of_the_users_and_its_replay_lines_work_afterwards(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as theirs:
        url = f"http://127.0.0.1:{theirs.getsockname()[1]}"
        names = ("OPENAI_BASE_URL", "http_proxy", "HTTP_PROXY", "ALL_PROXY")
        env = os.environ | dict.fromkeys(names, url) | {"no_proxy": "", "OPENAI_API_KEY": KEY}
        done = subprocess.run(
            [*CHAOS, "demo"], cwd=tmp_path, env=env, capture_output=True, text=True
        )
        theirs.setblocking(False)
        with pytest.raises(BlockingIOError):
            theirs.accept()

    assert done.returncode == 0, done.stdout + done.stderr
    for said in ("amount=1 in place of amount=100", "HIGH silent_wrong", "PASSED No findings."):
        assert said in done.stdout
    assert "3:kill_after_commit" in done.stdout
    assert done.stdout.count("1 payment, 100 from A1") == 2
    assert os.listdir(tmp_path) == [".agentic-chaos"]
    assert (tmp_path / ".agentic-chaos/.gitignore").read_text() == "*\n"
    for name in ("fragile_agent.py", "sound_agent.py", "fragile/report.html"):
        assert f".agentic-chaos/demo/{name}" in done.stdout
        assert KEY not in (tmp_path / ".agentic-chaos/demo" / name).read_text()

    found = json.loads((tmp_path / ".agentic-chaos/demo/fragile/explore.json").read_text())
    finding = found["findings"][0]
    assert finding["replay"] in done.stdout
    pasted = [*CHAOS, *shlex.split(finding["replay"])[1:]]
    again = subprocess.run(pasted, cwd=tmp_path, capture_output=True, text=True)
    assert again.returncode == 1
    assert f"FAILED {finding['kind']}" in again.stderr


def test_a_tour_that_goes_wrong_says_so_and_fails(tmp_path, monkeypatch):
    explore = demo_tour.api.explore
    only = {"faults": "latency"}
    monkeypatch.setattr(demo_tour.api, "explore", lambda *a, **more: explore(*a, **more | only))

    result = CliRunner().invoke(app, ["demo", "--out", str(tmp_path / "tour")])

    assert result.exit_code == 1
    assert "The fragile agent showed no silent_wrong." in result.stdout
    assert (tmp_path / "tour/fragile/report.html").exists()


def test_a_file_in_the_folders_place_is_refused(tmp_path):
    (tmp_path / "taken").write_text("mine")

    result = CliRunner().invoke(app, ["demo", "--out", str(tmp_path / "taken")])

    assert result.exit_code == 2
    assert "taken" in result.stderr
    assert (tmp_path / "taken").read_text() == "mine"


@pytest.mark.parametrize("name", ["fragile_agent.py", "sound_agent.py"])
def test_the_agents_need_only_the_standard_library(name):
    nodes = list(ast.walk(ast.parse(Path(demo.__file__).with_name(name).read_text())))
    modules = [each.name for node in nodes if isinstance(node, ast.Import) for each in node.names]
    modules += [node.module for node in nodes if isinstance(node, ast.ImportFrom)]

    assert "urllib.request" in modules
    assert {module.partition(".")[0] for module in modules} <= sys.stdlib_module_names
