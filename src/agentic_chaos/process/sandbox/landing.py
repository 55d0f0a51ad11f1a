"""Carries a clean run's file changes from its overlay to the real files.

No step needs a record of the last, so a landing that was cut short is simply done again.
"""

import filecmp
import os
import re
import shutil
import stat
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from agentic_chaos.process.sandbox import databases, layers

_JOURNAL = re.compile(r"(?:-wal|-shm|-journal|\.wal)\Z")
_JOURNALS = ("", "-wal", "-journal", ".wal")


class Change(NamedTuple):
    path: Path
    source: Path | None
    """None for a deletion."""


class Landing(NamedTuple):
    upper: Path
    earlier: Path
    """Gets the layer that shows the files as they were."""
    aside: Path
    since: int
    """When the run began, by the file system's clock, in nanoseconds."""
    resumed: bool

    def land(self, regions: Iterable[str]) -> Iterator[str]:
        """Yields a sentence about each change that could not be made."""
        made = [c for top in regions for c in _changes(Path(f"{self.upper}{top}"), Path(top))]
        changes, ours = list(filter(self._is_pending, made)), {change.path for change in made}
        groups: dict[str, list[Change]] = {}
        for change in changes:  # A database and its journals are of no use apart.
            groups.setdefault(_whole(change.path), []).append(change)
        contested = {_whole(c.path) for c in changes if self._is_contested(c, ours)}
        problems = dict.fromkeys(contested, "was changed by another process meanwhile")
        in_use = {name for name in groups if name not in contested and databases.is_in_use(name)}
        for change in changes:
            name = _whole(change.path)
            try:
                if name not in problems and name not in in_use:
                    layers.remember(change.path, self.earlier)
                    _make(change)
                elif name not in problems and change is groups[name][0]:
                    for ending in ("", "-wal"):
                        layers.remember(Path(name + ending), self.earlier)
                    databases.restore(name, dict(made), self.upper.parent)
            except OSError as error:
                problems[name] = f"could not be changed ({error.strerror})"
            if why := problems.get(name):
                yield f"{change.path} {why}, and is left as it is.{self._put_aside(change)}"
        for path, source in reversed(changes):  # Only now may a folder become read-only.
            if source and layers.is_folder(source) and layers.is_folder(path):
                with suppress(OSError):
                    layers.copy_status(source, path)

    def _is_pending(self, change: Change) -> bool:
        path, source = change
        if source is None or not os.path.lexists(path):
            return True
        ours, real = source.lstat(), path.lstat()
        differs = (ours.st_mode, ours.st_uid) != (real.st_mode, real.st_uid)
        if differs or stat.S_ISDIR(ours.st_mode):
            return differs
        if stat.S_ISLNK(ours.st_mode):
            return source.readlink() != path.readlink()
        if real.st_ctime_ns <= self.since:  # Even `touch` counts, but opening a file does not.
            return ours.st_mtime_ns != real.st_mtime_ns or not filecmp.cmp(source, path, False)
        only_opened = ours.st_mtime_ns <= self.since and layers.is_copied_up(source)
        return not (only_opened or filecmp.cmp(source, path, shallow=False))

    def _is_contested(self, change: Change, ours: set[Path]) -> bool:
        path, source = change
        others = {Path(f"{_whole(path)}{ending}") for ending in _JOURNALS} - ours
        half_landed = self.resumed and source is not None and _begins(source, path)
        return any(map(self._has_changed, others if half_landed else (path, *others)))

    def _has_changed(self, path: Path) -> bool:
        try:
            status = path.lstat()
        except OSError:
            return False
        return not stat.S_ISDIR(status.st_mode) and status.st_ctime_ns > self.since

    def _put_aside(self, change: Change) -> str:
        if change.source is None or layers.is_folder(change.source):
            return ""
        kept = Path(f"{self.aside}{change.path}")
        kept.parent.mkdir(parents=True, exist_ok=True)
        change.source.rename(kept)
        return f" The clean run's version is {kept}."


def _changes(layer: Path, real: Path, opaque: bool = False) -> Iterator[Change]:
    """In an order in which they can be made."""
    sources = sorted(layer.iterdir()) if layer.is_dir() else []
    if (opaque or layers.is_opaque(layer)) and layers.is_folder(real):
        opaque = True
        for name in set(os.listdir(real)) - {source.name for source in sources}:
            yield from _deletion(real / name)
    for source in sources:
        path, is_folder = real / source.name, layers.is_folder(source)
        if layers.is_whiteout(source) or is_folder != layers.is_folder(path):
            yield from _deletion(path)
        if is_folder or source.is_symlink() or source.is_file():
            yield Change(path, source)
        if is_folder:
            yield from _changes(source, path, opaque)


def _deletion(path: Path) -> Iterator[Change]:
    for child in sorted(path.iterdir()) if layers.is_folder(path) else ():
        yield from _deletion(child)
    if os.path.lexists(path):
        yield Change(path, None)


def _make(change: Change) -> None:
    path, source = change
    if source is None:
        path.rmdir() if layers.is_folder(path) else path.unlink(missing_ok=True)
    elif layers.is_folder(source):
        layers.copy_folder(source, path)
    elif layers.is_copied_up(source) and _is_editable(path):
        # In place, as the agent wrote it: another process may have the file open.
        shutil.copyfile(source, path)
        layers.copy_status(source, path)
    else:
        layers.copy_file(source, path)


def _is_editable(path: Path) -> bool:
    """A file with other names, as package managers make, must not change under those."""
    plain = path.is_file() and not path.is_symlink()
    return plain and path.stat().st_nlink == 1 and os.access(path, os.W_OK)


def _begins(source: Path, path: Path) -> bool:
    with suppress(OSError), source.open("rb") as whole, path.open("rb") as part:
        return all(whole.read(len(data)) == data for data in iter(lambda: part.read(1 << 20), b""))
    return False


def _whole(path: Path) -> str:
    return _JOURNAL.sub("", str(path))
