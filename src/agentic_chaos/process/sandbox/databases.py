"""Lands a SQLite database that another process has open in WAL mode.

That process keeps its own picture of the journal, and would write it back over replaced files.
"""

import fcntl
import shutil
import sqlite3
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory


def is_in_use(database: str) -> bool:
    """Each connection holds a lock on the journal's index for as long as it is open."""
    try:
        with open(f"{database}-shm", "r+b") as index:
            fcntl.lockf(index, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False


def restore(database: str, sources: Mapping[Path, Path | None], scratch: Path) -> None:
    """`sources` has our version of each of its files that we changed, or None if we deleted it."""
    with TemporaryDirectory(dir=scratch) as folder:
        for ending in ("", "-wal"):
            real = Path(database + ending)
            if (source := sources.get(real, real)) and source.exists():
                shutil.copyfile(source, f"{folder}/ours{ending}")
        try:
            with (
                closing(sqlite3.connect(f"{folder}/ours")) as ours,
                closing(sqlite3.connect(database)) as theirs,
            ):
                ours.backup(theirs, progress=_give_up_if_busy)
        except sqlite3.Error as error:
            raise OSError(None, str(error)) from error


def _give_up_if_busy(status: int, *_: int) -> None:
    if status in (5, 6):  # SQLITE_BUSY and SQLITE_LOCKED, on which it would try for ever.
        raise sqlite3.OperationalError("database is locked")
