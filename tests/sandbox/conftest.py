"""A project, the services around it, and the user who searches it."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import textwrap
from functools import cache
from pathlib import Path

import pytest

import agentic_chaos
from tests.sandbox.servers import NOBODY, Web

PREAMBLE = """
import json, os, subprocess, sys, urllib.request
WEB = os.environ["WEB"]
def ask(on_error=lambda: None):
    question = {"model": "m", "messages": [{"role": "user", "content": "Is it done?"}]}
    for _ in range(3):
        try:
            url, body = WEB + "/v1/chat/completions", json.dumps(question).encode()
            reply = json.load(urllib.request.urlopen(url, body, timeout=5))
            return print(reply["choices"][0]["message"]["content"])
        except OSError:
            on_error()
    sys.exit(1)
def sh(command):
    return subprocess.run(command, shell=True, check=True)
"""
_MAIN = "from agentic_chaos.cli.main import main; main()"
_LIBRARIES = [str(Path(agentic_chaos.__file__).parents[1]), sysconfig.get_path("purelib")]


class Project:
    def __init__(self, top, web, python, user):
        self.top, self.folder, self.web, self.python = top, top / "project", web, python
        self.as_user = {"user": user, "group": user, "extra_groups": []} if user else {}
        self.environment = {
            "PATH": os.environ["PATH"],
            "PYTHONPATH": os.pathsep.join(_LIBRARIES),
            "HOME": str(top / "home"),
            "WEB": web.url,
            "COLUMNS": "300",
        }
        for folder in (self.folder, top / "home"):
            folder.mkdir()
        for folder in (top, self.folder, top / "home") if user else ():
            os.chown(folder, user, user)

    def write(self, source):
        (self.folder / "agent.py").write_text(PREAMBLE + textwrap.dedent(source))

    def start(self, *words, level="", command=None, within=()):
        return subprocess.Popen(
            [
                *within,
                self.python,
                "-c",
                _MAIN,
                *words,
                "--",
                *(command or [self.python, "agent.py"]),
            ],
            cwd=self.folder,
            env=self.environment | {"AGENTIC_CHAOS_SANDBOX": level},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            **self.as_user,
        )

    def cli(self, *words, **options):
        """The exit code, and all that was said."""
        with self.start(*words, **options) as process:
            said = process.communicate(timeout=120)[0]
        assert "Traceback" not in said or "with no fault injected" in said, said
        return process.returncode, said

    def explore(self, source, *words, faults="server_error,connection_drop", **options):
        self.write(source)
        return self.cli("explore", "--faults", faults, *words, **options)

    @property
    def result(self):
        return json.loads((self.folder / ".agentic-chaos/explore.json").read_text())

    def read(self, name):
        path = self.folder / name
        return path.read_text() if path.exists() else ""


@cache
def python_for(user):
    """Root's own Python often lies where nobody else may look."""
    system = "/usr/bin/python{}.{}".format(*sys.version_info)
    for python in filter(os.path.exists, (sys.executable, system)):
        try:
            environment = {"PYTHONPATH": os.pathsep.join(_LIBRARIES)}
            command = [python, "-c", "import agentic_chaos, trustme"]
            subprocess.run(command, user=user, env=environment, cwd="/", check=True)
        except (OSError, subprocess.CalledProcessError):
            continue
        return python
    pytest.skip("no Python here is open to an ordinary user")


@pytest.fixture
def user():
    """Overridden by tests that also run as an ordinary user."""


@pytest.fixture
def project(user):
    if user == NOBODY and os.getuid():
        pytest.skip("the tests are run by an ordinary user already")
    top = Path(tempfile.mkdtemp()).resolve()
    with Web() as web:
        yield Project(top, web, python_for(user) if user else sys.executable, user)
    shutil.rmtree(top)
