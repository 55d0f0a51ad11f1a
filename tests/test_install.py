"""The product as a newcomer installs it: outside the checkout, with no extras."""

import os
import shutil
import subprocess
import sys

import pytest

from agentic_chaos import mock
from tests.support.environments import ROOT

UV = [sys.executable, "-m", "uv", "--quiet", "--no-config"]
AGENT = "import openai; print(openai.OpenAI().responses.create(model='m', input='Hi').output_text)"


def from_wheel(folder):
    subprocess.run([*UV, "build", "--wheel", "-o", folder, ROOT], check=True)
    return next(folder.glob("*.whl"))


def from_git(folder):
    if not (shutil.which("git") and (ROOT / ".git").exists()):
        pytest.skip("needs a git checkout")
    return f"git+{ROOT.as_uri()}"


@pytest.mark.parametrize("source", [from_wheel, from_git])
def test_the_demo_runs_and_another_environment_is_reached(source, tmp_path):
    home = tmp_path / "venv"
    subprocess.run([*UV, "venv", "-p", sys.executable, home], check=True)
    install = ["pip", "install", "--compile-bytecode", "-p", home, source(tmp_path)]
    subprocess.run([*UV, *install], check=True)
    command = home / "bin" / "agentic-chaos"
    if source is from_wheel:  # An install from git builds the same wheel.
        assert subprocess.run([command, "demo"], cwd=tmp_path).returncode == 0

    capped = subprocess.run([command, "run", "--max-cost-usd", "1", "true"], capture_output=True)
    assert (capped.returncode, b"prices extra" in capped.stderr) == (2, True)

    with mock.serve() as model:
        done = subprocess.run(
            [command, "run", "--at", "0:rate_limit", "--", sys.executable, "-c", AGENT],
            env={**os.environ, **model.environment},
            capture_output=True,
            text=True,
        )
    assert (done.returncode, "Hi" in done.stdout) == (0, True)
    assert "429" in done.stderr
    assert "retried after" in done.stderr
