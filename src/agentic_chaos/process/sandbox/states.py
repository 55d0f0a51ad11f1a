"""Where a clean run's changes wait to land, and where the files from before it are kept.

They may hold secrets, so they lie outside the project, for their owner only.
"""

import fcntl
import json
import os
import re
import stat
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from agentic_chaos.process.sandbox.landing import Landing
from agentic_chaos.process.sandbox.regions import mounts
from agentic_chaos.support.files import write_whole

_NAME = re.compile("[0-9a-f]{16}")
_UNFIT_FOR_AN_OVERLAY = re.compile("overlay|nfs|cifs|smb|fuse|9p|virtiofs|ecryptfs|v?fat")


class State:
    """One command's folder, locked while it runs."""

    def __init__(self, folder: Path, lock: int) -> None:
        self.folder = folder
        self.earlier = folder / "earlier"
        self.run = folder / "run"
        """Holds the clean run's overlay."""
        self._begun = folder / "begun.json"
        self._recordings = folder / "recordings.json"
        self._lock = lock

    @classmethod
    def create(cls) -> "State":
        table = mounts()
        for home in _homes():
            with suppress(OSError):
                home.mkdir(0o700, parents=True, exist_ok=True)
                real = home.resolve()
                kind = next(table[each] for each in (real, *real.parents) if each in table)
                if _is_private(home) and not _UNFIT_FOR_AN_OVERLAY.match(kind):
                    name = os.urandom(8).hex()
                    # Until it is locked, it could be taken for an abandoned one.
                    (draft := real / f"new-{name}").mkdir()
                    lock = _locked(draft)
                    return cls(draft.rename(real / name), lock)
        raise OSError("there is no private folder on a local disk to keep changes in")

    def begin(self, regions: list[str]) -> None:
        """From now on, whatever is in the overlay will land, whoever is killed."""
        self.run.mkdir()
        write_whole(self._begun, json.dumps(regions))

    def land(self, note: Callable[[str], None], *, resumed: bool = False) -> None:
        if self._begun.exists():
            aside = self.folder.with_name(f"kept-{self.folder.name}")
            since = self._begun.stat().st_mtime_ns
            landing = Landing(self.run / "upper", self.earlier, aside, since, resumed)
            for problem in landing.land(json.loads(self._begun.read_text())):
                note(problem)
            self._begun.unlink()
        remove(self.run)

    def keep_for(self, recordings: Iterable[Path]) -> None:
        """Keep the earlier files for as long as one of these recordings names them."""
        write_whole(self._recordings, json.dumps([str(each.resolve()) for each in recordings]))

    def close(self) -> None:
        try:
            if not self._begun.exists():
                wanted = (self.earlier, self._recordings) if self._is_named() else ()
                for each in set(self.folder.iterdir()).difference(wanted):
                    remove(each)
                if not wanted:
                    self.folder.rmdir()
        finally:
            os.close(self._lock)

    def _is_named(self) -> bool:
        with suppress(OSError):
            for path in json.loads(self._recordings.read_text()):
                with suppress(OSError), open(path, "rb") as file:
                    if self.folder.name.encode() in file.readline():
                        return True
        return False


def earlier_files(name: str) -> Path | None:
    found = (home / name / "earlier" for home in filter(_is_private, _homes()))
    return next(filter(Path.is_dir, found), None) if _NAME.fullmatch(name) else None


def tidy(note: Callable[[str], None]) -> None:
    """Finish the landing of any command that was killed, and delete what nothing needs."""
    for home in filter(_is_private, _homes()):
        for folder in (each for each in home.iterdir() if _NAME.fullmatch(each.name)):
            with suppress(OSError):
                state = State(folder, _locked(folder))
                try:
                    if state.run.exists():
                        note("Landing the file changes of a clean run that was cut short.")
                    state.land(note, resumed=True)
                finally:
                    state.close()


def remove(path: Path) -> None:
    """An overlay leaves folders that nobody may open."""
    if not path.is_dir() or path.is_symlink():
        with suppress(FileNotFoundError, NotADirectoryError):
            path.unlink()
        return
    path.chmod(0o700)
    for child in path.iterdir():
        remove(child)
    path.rmdir()


def _locked(folder: Path) -> int:
    """Raises OSError if another command has it."""
    lock = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError:
        os.close(lock)
        raise
    return lock


def _homes() -> Iterator[Path]:
    usual = os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state")
    if os.path.isabs(usual):
        yield Path(usual, "agentic-chaos")
    for shared in ("/var/tmp", "/dev/shm"):
        yield Path(shared, f"agentic-chaos-state-{os.getuid()}")


def _is_private(home: Path) -> bool:
    with suppress(OSError):
        status = home.lstat()
        return (status.st_uid, status.st_mode & ~stat.S_ISGID) == (
            os.getuid(),
            stat.S_IFDIR | 0o700,
        )
    return False
