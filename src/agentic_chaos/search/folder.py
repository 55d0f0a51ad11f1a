"""The folder that a search writes to, and where its recording goes."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from filelock import FileLock, Timeout

from agentic_chaos.support.files import write_whole

if TYPE_CHECKING:
    from agentic_chaos.export.schema import Exploration

DEFAULT_OUT = ".agentic-chaos"
RECORDING, RESULT, PAGE = "recording.jsonl", "explore.json", "report.html"


def make_ignored(folder: Path) -> None:
    """A folder that the user already keeps things in is theirs to ignore or not."""
    if not folder.exists() or not any(folder.iterdir()):
        write_whole(folder / ".gitignore", "*\n")


@contextmanager
def locked(folder: Path, note: Callable[[str], None]) -> Iterator[None]:
    """Keeps a folder's recording and result from being of two different searches."""
    lock = FileLock(folder / ".lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        note(f"Waiting for another search in {folder}. With --out DIR, both can run at once.")
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


def recording_paths(folder: Path, given: Path | None, for_tests: Path | None) -> list[Path]:
    """A kept recording must not give way to another agent's in the folder, nor replace it."""
    own = folder / RECORDING
    if given is None:
        return [own, for_tests] if for_tests else [own]
    return [given] if own.exists() else [given, own]


def save_result(found: "Exploration", folder: Path) -> None:
    from agentic_chaos.export.html import render_html

    document = found.as_json()
    write_whole(folder / RESULT, json.dumps(document) + "\n")
    write_whole(folder / PAGE, render_html(document))
