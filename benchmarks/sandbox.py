"""What each level of the sandbox adds to a forked trial that makes five calls and writes a file."""

import os
import sys
import time
from contextlib import ExitStack
from pathlib import Path
from statistics import mean
from tempfile import TemporaryDirectory
from unittest.mock import patch

from agentic_chaos.process.launcher import Launcher
from benchmarks.harness import show
from tests.support.launching import agent_in, finish

TARGET_MS = 10
AGENT = """
import calls, tempfile
for _ in range(5):
    calls.call("ok")
tempfile.NamedTemporaryFile().write(b"notes")
"""
LEVELS = (None, "confined", "private")


def fill(folder, files):
    for number in range(files):
        path = folder / f"package{number // 100}" / f"module{number}.py"
        path.parent.mkdir(exist_ok=True)
        path.write_text("pass\n")


def milliseconds(work):
    began = time.perf_counter()
    work()
    return 1000 * (time.perf_counter() - began)


def warmed(folder, level, held):
    """A function that runs one trial, and the time that the sandbox took to open."""
    launcher, opening = held.enter_context(Launcher(agent_in(folder, AGENT))), 0.0
    if level:
        with patch.dict(os.environ, AGENTIC_CHAOS_SANDBOX=level):
            opening = milliseconds(lambda: launcher.sandbox)
        if launcher.sandbox.level != level:
            sys.exit(str(launcher.sandbox))
    mode = {"sandbox": level and "trial", "virtual_time": True}
    if obstacle := launcher.warm(finish(launcher, profile=True, **mode)):
        sys.exit(obstacle)

    def trial():
        ending = finish(launcher, fork=True, **mode)
        assert ending.forked and not (ending.exit_code or ending.effects), ending

    return trial, opening


def measure(files, rounds):
    with TemporaryDirectory() as name, ExitStack() as held:
        fill(Path(name), files)
        trials, openings = zip(*(warmed(Path(name), each, held) for each in LEVELS), strict=True)
        # In turns of ten, so that other load weighs on all, and each pays for its own clearing up.
        samples = [
            [mean(milliseconds(trial) for _ in range(10)) for trial in trials]
            for _ in range(rounds)
        ]
    bare, *others = map(mean, zip(*samples, strict=True))
    for level, each, opening in zip(LEVELS[1:], others, openings[1:], strict=True):
        yield files, level, f"{bare:.1f}", f"{each:.1f}", f"{each - bare:.1f}", f"{opening:.0f}"


def main():
    quick = "--quick" in sys.argv
    rows = [row for files in (10, 50_000) for row in measure(files, 3 if quick else 15)]
    header = "Files", "Level", "No sandbox", "In it", f"Added (target {TARGET_MS})", "Opening, once"
    show("One trial, in milliseconds", header, rows)


if __name__ == "__main__":
    main()
