"""Follows docs/tutorial.md in one shell: its commands, its edits, and what it says they print."""

import os
import re
import subprocess
import sys
from pathlib import Path

import yaml

from tests.support.environments import ROOT
from tests.test_docs import free_port, stop

PAGE = (ROOT / "docs/tutorial.md").read_text()


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page, re.DOTALL)


def commands(block):
    """Each `$` line, with the lines that the page shows under it."""
    return re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", block, re.MULTILINE)


def edited(source, diff):
    old, new = (
        "".join(line[1:] or "\n" for line in diff.splitlines(keepends=True) if line[0] != sign)
        for sign in "+-"
    )
    assert source.count(old) == 1, old
    return source.replace(old, new)


def shows(shown, printed):
    """`...` stands for any text. Wrapping and times may differ, and nothing else."""

    def steady(text):
        return " ".join(re.sub(r"\d+\.\d+ ?s\b", "TIME", text).split())

    pattern = ".*".join(re.escape(steady(part)) for part in shown.split("..."))
    return bool(re.fullmatch(pattern, steady(printed)))


def follow(page, folder):
    """The exit code and output of each command, beside what the page shows for it."""
    script, steps = [], []
    source = (ROOT / "examples/tutorial/agent.py").read_text()
    for n, (language, block) in enumerate(re.findall(r"(?s)```(console|diff)\n(.*?)```", page)):
        if language == "diff":
            source = edited(source, block)
            (folder / f"{n}.py").write_text(source)
            script.append(f"cp ../{n}.py agent.py")
            continue
        for command, shown in commands(block):
            log = folder / f"{len(steps)}.log"
            steps.append((command, shown, log))
            script.append(f"{{ {command}\n}} >'{log}' 2>&1; echo $? >'{log}.code'")
            if command.endswith("&"):
                port = re.search(r"\d{4,}", command)[0]
                script.append(f"until (: </dev/tcp/127.0.0.1/{port}) 2>&-; do sleep 0.1; done")
    (folder / "examples").symlink_to(ROOT / "examples")
    environment = os.environ | {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
        "no_proxy": "*",
    }
    shell = subprocess.Popen(
        ["bash", "-c", "\n".join(script)],
        cwd=folder,
        env=environment,
        stdin=subprocess.DEVNULL,
        start_new_session=True,
    )
    try:
        shell.wait(timeout=600)
    finally:
        stop(shell)
    return [
        (command, int(Path(f"{log}.code").read_text()), shown, log.read_text())
        for command, shown, log in steps
    ]


def test_the_tutorial_prints_what_it_says(tmp_path):
    steps = follow(PAGE.replace("8000", free_port()).replace("8001", free_port()), tmp_path)

    for command, code, shown, printed in steps:
        assert shows(shown, printed), f"{command}\n{printed}"
        assert code == bool(re.search(r"FAILED|\d failed", shown)), command
    # The README's sample is a part of the first search.
    first = next(printed for command, *_, printed in steps if " explore " in command)
    [sample] = blocks((ROOT / "README.md").read_text(), "text")
    assert shows(f"...{sample}...", first)


def test_the_workflow_runs_what_the_page_ran():
    [workflow] = blocks(PAGE, "yaml")
    job = yaml.safe_load(workflow)["jobs"]["chaos"]
    ran = [command for block in blocks(PAGE, "console") for command, _ in commands(block)]
    exported = " ".join(command for command in ran if command.startswith("export ")).split()

    assert {f"{name}={value}" for name, value in job["env"].items()} == {*exported} - {"export"}
    gates = [step["run"] for step in job["steps"] if "name" in step]
    assert len(gates) == 2 and {*gates} <= {*ran}


def test_only_wrapping_times_and_dots_are_excused():
    printed = "Sandbox: private.\n9 trials at 5 calls\n  in 4.8 s.\nFAILED"
    assert shows("...\n9 trials at 5 calls in 12.0 s.\nFAILED\n", printed)
    assert not shows("...\n8 trials at 5 calls in 4.8 s.\nFAILED\n", printed)
    assert not shows("9 trials at 5 calls in 4.8 s.\nFAILED\n", printed)
    assert not shows("", printed)
