import re
import shlex

import pytest
import typer
from typer.testing import CliRunner

from agentic_chaos.cli.main import COMMANDS, app

ROOT = typer.main.get_command(app)
CONTEXT = typer.Context(ROOT)
PATHS = [
    f"{name} {subcommand}".strip()
    for name in COMMANDS
    for subcommand in ["", *getattr(ROOT.get_command(CONTEXT, name), "commands", ())]
]


def help_of(path):
    result = CliRunner().invoke(app, [*path.split(), "--help"], env={"COLUMNS": "80"})
    assert result.exit_code == 0
    return re.sub(r"\x1b\[[\d;]*m", "", result.output)


@pytest.mark.parametrize("path", ["", *PATHS])
def test_help_shows_no_python_type(path):
    shown = help_of(path)
    assert "--help" in shown and re.findall(r"<\S+", shown) == []


def test_explore_opens_with_examples_that_parse():
    opening = help_of("explore").partition("Arguments")[0]
    examples = re.findall(r"^ +agentic-chaos explore (.*)", opening, re.MULTILINE)
    explore = ROOT.get_command(CONTEXT, "explore")
    parsed = [explore.make_context("explore", shlex.split(line)).params for line in examples]
    assert [(each["command"][0], len(each["command"])) for each in parsed] == [("python", 2)] * 3
