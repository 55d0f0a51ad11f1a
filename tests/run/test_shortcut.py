import inspect
import subprocess
import sys
from pathlib import Path

import pytest
import typer
from hypothesis import given, settings
from hypothesis import strategies as st

from agentic_chaos.cli import options, run
from agentic_chaos.cli.shortcut import read_arguments

RUN = options.flattened(run.run)
PARSER = typer.main.get_command(run.app)
FLAGS = [name for parameter in PARSER.params for name in parameter.opts if name.startswith("--")]
VALUES = ["3", "-1", "0.25", "1e3", "a b", "é/x.json", "--seed", "--", "*"]
PAIRS = st.tuples(st.sampled_from(FLAGS), st.lists(st.sampled_from(VALUES), max_size=1))


def as_typer_reads(words):
    parsed = PARSER.make_context("run", list(words)).params
    return {
        name: list(v) or None if isinstance(v, tuple | list) else v for name, v in parsed.items()
    }


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.lists(PAIRS, max_size=3), st.lists(st.sampled_from(VALUES), max_size=3))
def test_what_it_reads_is_what_typer_reads(pairs, command):
    words = [*(word for flag, value in pairs for word in (flag, *value)), "--", *command]
    if (given := read_arguments(RUN, words)) is not None:
        assert given == as_typer_reads(words)


def test_it_knows_every_option():
    assert len(FLAGS) == len(inspect.signature(RUN).parameters) - 1
    for flag in FLAGS:
        assert any(read_arguments(RUN, [flag, *value, "--", "x"]) for value in ([], ["3"]))


@pytest.mark.parametrize("words", ["--at=0:outage", "--at 0:outage"])
def test_other_spellings_still_run(world, words):
    assert world.chaos("run", *words.split(), *world.script("read()")).returncode == 0


def test_a_plain_run_loads_nothing_heavy(world):
    script = Path(sys.executable).with_name("agentic-chaos")
    command = [sys.executable, "-X", "importtime", script, "run", "--"]
    done = subprocess.run([*command, "true"], cwd=world.folder, capture_output=True, text=True)
    loaded = {line.rpartition("| ")[2].strip() for line in done.stderr.splitlines()}
    assert "agentic_chaos.runs.guard" in loaded
    assert not loaded & {"typer", "pydantic", "rich", "aiohttp", "asyncio", "jinja2", "distributed"}
