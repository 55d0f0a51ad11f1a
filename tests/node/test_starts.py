"""However Node is started, its calls and its crash are placed in the source as it was written."""

import json
import subprocess

import pytest

from agentic_chaos.process.agent import Agent
from agentic_chaos.process.launcher import Launcher
from tests.support.launching import Scripted, finish, launch

TYPESCRIPT = """\
interface Reply {
  status: number;
}

async function main(): Promise<void> {
  const reply: Reply = await fetch("http://127.0.0.1:8/limited");
  throw new RangeError(`got ${reply.status}`);
}
main();
"""
SCRIPTS = {"start": "tsx agent.ts", "tight": "NODE_OPTIONS=--no-warnings tsx agent.ts"}


@pytest.mark.parametrize(
    "command", ["npm start", "npm run tight", "npx tsx agent.ts", "node --import tsx agent.ts"]
)
def test_typescript(project, command):
    (project / "agent.ts").write_text(TYPESCRIPT)
    (project / "package.json").write_text(json.dumps({"scripts": SCRIPTS}))
    handler = Scripted()

    ending = launch(Agent(tuple(command.split()), str(project)), handler, virtual_time=True)

    assert [each.stack for each in handler.requests] == [("agent.ts:6", "agent.ts:9")], (
        ending.stderr
    )
    assert ending.crash[:3] == ("RangeError", "got 429", ("agent.ts:7",))


def test_a_bundle_with_its_map(project):
    source = TYPESCRIPT.replace("await fetch(", 'await require("axios").get(').replace(
        'limited")', 'limited", { validateStatus: null })'
    )
    (project / "agent.ts").write_text(source)
    options = ["--bundle", "--minify", "--sourcemap", "--platform=node", "--outfile=dist/a.cjs"]
    subprocess.run(["node_modules/.bin/esbuild", "agent.ts", *options], cwd=project, check=True)
    handler = Scripted()

    ending = launch(Agent(("node", "dist/a.cjs"), str(project)), handler)

    assert [each.origin for each in handler.requests] == ["agent.ts:6"]
    assert ending.crash.where == "agent.ts:7"


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("\nPromise.reject(new TypeError('bad'))", ("TypeError", "bad", ("agent.mjs:2",))),
        ("class Odd extends Error {}\nthrow new Odd('x')", ("Odd", "x", ("agent.mjs:2",))),
        ("throw 'words'", ("String", "'words'", ())),
        ("console.error(new TypeError('bad')); process.exit(1)", None),
        ("process.on('uncaughtException', () => process.exit(1)); throw new Error('x')", None),
    ],
)
def test_only_what_nothing_caught_is_a_crash(tmp_path, source, expected):
    (tmp_path / "agent.mjs").write_text(source)
    crash = launch(Agent(("node", "agent.mjs"), str(tmp_path))).crash
    assert (crash and crash[:3]) == expected


def test_a_helpers_crash_is_not_the_agents(tmp_path):
    source = "require('child_process').spawnSync('node', ['-e', 'null.x']); process.exit(1)"
    assert launch(Agent(("node", "-e", source), str(tmp_path))).crash is None


def test_the_users_own_options_and_secrets(tmp_path, monkeypatch):
    monkeypatch.setenv("NODE_OPTIONS", "--title=mine")
    (tmp_path / "local.env").write_text("PAY_TOKEN=first-7f3a9c21\n")
    source = "process.env.MAIL_TOKEN = 'second-1b8e44d0'; console.log(process.title)"
    agent = Agent(("node", "--env-file=local.env", "-e", source), str(tmp_path))

    with Launcher(agent) as launcher:
        assert finish(launcher).stdout == "mine\n"
        assert launcher.redactor.text("first-7f3a9c21 second-1b8e44d0") == "[redacted] [redacted]"
