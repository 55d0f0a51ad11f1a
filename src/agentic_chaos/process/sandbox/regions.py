"""The folders that get an overlay: between them, all that this user can write to."""

import os
import re
import stat
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

_KERNELS_OWN = ("/proc", "/sys", "/dev")
# Looking through every folder of the system would take seconds.
_MAX_DEPTH = 3


def mounts() -> dict[Path, str]:
    """Each mount point, and its kind of file system."""
    found = {}
    for line in Path("/proc/self/mounts").read_bytes().splitlines():
        _, point, kind, *_ = line.split()
        point = re.sub(rb"\\([0-7]{3})", lambda code: bytes([int(code[1], 8)]), point)
        found[Path(os.fsdecode(point))] = kind.decode()
    return found


def find_regions(wanted: Sequence[str]) -> list[str]:
    """`wanted` are looked at however deep they lie.

    An overlay cannot cover a folder with a mount below it, so there its subfolders get one each.
    """
    table = mounts()
    above_mounts = {parent for point in table for parent in point.parents}
    places = [Path(place).resolve() for place in wanted]
    on_the_way = above_mounts.union(*(place.parents for place in places))

    def within(folder: Path) -> Iterator[str]:
        if str(folder) in _KERNELS_OWN or table.get(folder) == "autofs":
            return
        if folder not in above_mounts and os.access(folder, os.W_OK):
            yield str(folder)
        elif folder in on_the_way or len(folder.parts) <= _MAX_DEPTH:
            for child in _subfolders(folder, places):
                yield from within(child)

    return [*within(Path("/")), *within(Path("/dev/shm"))]


def _subfolders(folder: Path, places: list[Path]) -> list[Path]:
    """One that cannot be listed may still lead to a place that we know of."""
    known = {each for place in places for each in (place, *place.parents) if each.parent == folder}
    with suppress(OSError), os.scandir(folder) as entries:
        known |= {Path(entry) for entry in entries if entry.is_dir(follow_symlinks=False)}
    return sorted(known - {folder})


def unix_sockets() -> list[str]:
    """The paths at which servers of this machine listen, or that it has mounted from another."""
    rows = (row.split(maxsplit=7) for row in Path("/proc/net/unix").read_bytes().splitlines())
    bound = {os.fsdecode(row[7]) for row in rows if len(row) == 8 and row[7].startswith(b"/")}
    mounted = (point for point, kind in mounts().items() if kind != "autofs")
    return [path for path in {*bound, *map(str, mounted)} if _is_socket(path)]


def _is_socket(path: str) -> bool:
    with suppress(OSError):
        return stat.S_ISSOCK(os.stat(path).st_mode)
    return False
