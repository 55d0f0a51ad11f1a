"""What has changed in a trial's private files since it was last asked."""

import os
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from pathlib import Path
from zlib import crc32

from agentic_chaos.in_agent.places import is_cache
from agentic_chaos.trials.state import postgres, reading
from agentic_chaos.trials.state.reading import Tables
from agentic_chaos.trials.workload import Execution
from agentic_chaos.verdict.trace import Change

# A file's time may not move between two quick writes, so this much of its content counts too.
_MAX_SUMMED_BYTES = 1 << 20
_SQLITE_PART = re.compile(r"-(?:wal|journal|shm)\Z")
_SERIAL = re.compile(r"[0-9a-f-]{32,}|[^\W_]*\d[^\W_]*")


class Tracker:
    """`upper` holds what the run has changed, over `earlier` and then the machine's own files.

    It follows only the `judged` resources, or with None, all.
    """

    def __init__(
        self, run: Execution, upper: str, earlier: str, judged: Collection[str] | None
    ) -> None:
        self._judged = judged
        self._names = judged and {resource.rpartition("\0")[0] for resource in judged}
        self._run = run
        self._upper = upper
        self._earlier = earlier
        self._stamps: dict[str, object] = {}
        self._contents: dict[str, Tables] = {}
        self._servers: set[str] = set()

    def changes(self) -> list[Change]:
        stamps = dict(self._walk(""))
        self._servers |= {
            os.path.dirname(p) for p in stamps if p.endswith(f"/{postgres.LOCK_FILE}")
        }
        moved = (p for p in stamps.keys() | self._stamps if stamps.get(p) != self._stamps.get(p))
        stores = sorted(set(map(self._store_of, moved)))
        self._stamps = stamps
        found: list[Change] = []
        for store in stores:
            with suppress(OSError):  # It has just been moved.
                found += self._changes_in(store)
        return [c for c in found if self._judged is None or c.resource in self._judged]

    def holds_rows(self, store: str) -> bool:
        return any(self._contents.get(store, {}).values())

    @property
    def servers(self) -> set[str]:
        return self._servers

    def _changes_in(self, store: str) -> Iterator[Change]:
        # Files that are numbered as they are made, such as those of an outbox, are one resource.
        name = store if self._at_first(store) else _SERIAL.sub("*", store)
        if self._names and name not in self._names:
            return
        old = self._contents.get(store)
        if store in self._servers:
            rows = postgres.read(store, self._now, self._run)
            new = self._unread_server(store, old) if rows is None else rows
        else:
            new = reading.read(store, self._now)
            old = reading.read(store, self._at_first) if old is None else old
        self._contents[store], old = new, new if old is None else old
        for table in sorted(old.keys() | new.keys()):
            before, after = old.get(table, Counter()), new.get(table, Counter())
            if before != after:
                added, removed = (
                    tuple(each.elements()) for each in (after - before, before - after)
                )
                yield Change(store, f"{name}\0{table}", table, added, removed)

    def _unread_server(self, folder: str, old: Tables | None) -> Tables:
        """One that has stopped is as it was. If one keeps us out, we see only that it wrote."""
        if old is not None and ("" not in old or not self._now(f"{folder}/{postgres.LOCK_FILE}")):
            return old
        log = sorted((p, s) for p, s in self._stamps.items() if p.startswith(f"{folder}/pg_wal/"))
        return reading.unreadable(repr(log).encode())

    def _store_of(self, path: str) -> str:
        folder = next((each for each in self._servers if path.startswith(f"{each}/")), None)
        return folder or _SQLITE_PART.sub("", path)

    def _walk(self, folder: str) -> Iterator[tuple[str, object]]:
        with suppress(OSError), os.scandir(self._upper + folder) as entries:
            for entry in entries:
                path = f"{folder}/{entry.name}"
                if entry.is_dir(follow_symlinks=False):
                    yield from () if is_cache(path) else self._walk(path)
                elif not path.endswith("-shm"):
                    with suppress(OSError):
                        yield path, self._stamp(path, entry)

    def _stamp(self, path: str, entry: "os.DirEntry[str]") -> object:
        status = entry.stat(follow_symlinks=False)
        small = entry.is_file(follow_symlinks=False) and status.st_size <= _MAX_SUMMED_BYTES
        summed = small and self._store_of(path) not in self._servers
        return status.st_size, status.st_mtime_ns, summed and crc32(Path(entry).read_bytes())

    def _now(self, path: str) -> Path | None:
        return _in_layer(self._upper, path, self._at_first)

    def _at_first(self, path: str) -> Path | None:
        return _in_layer(self._earlier, path, lambda path: _in_layer("", path, lambda _: None))


def _in_layer(layer: str, path: str, below: Callable[[str], Path | None]) -> Path | None:
    """Anything but a plain file hides what is below it, as a deletion does."""
    file = Path(layer + path)
    if not os.path.lexists(file):
        hidden = layer and any(
            Path(f"{layer}{each}").is_char_device() for each in Path(path).parents
        )
        return None if hidden else below(path)
    return file if file.is_file() and not file.is_symlink() else None
