"""Which paths hold data that matters, as opposed to scratch files and libraries' caches."""

import os
import re
import sys
from collections.abc import Iterable
from functools import cached_property
from typing import Any

from agentic_chaos.in_agent import stack

_DEVICES = re.compile(r"/dev/(null|zero|tty|std(in|out|err)|fd/\d+|pts/\d+|shm/.*)\Z|/proc/")
_CACHES = re.compile(r"/(\.cache|\.\w+_cache|\.hypothesis)(/|\Z)")
# These name where things are. They hand the agent nothing to write to.
_SURROUNDINGS = re.compile(r"(OLD)?PWD|HOME|TE?MP(DIR)?|(PYTHON)?PATH|VIRTUAL_ENV|_|XDG_\w+")


class Places:
    def __init__(self) -> None:
        self._temporary: set[str] = set()
        self._own_folders: set[str] = set()

    def note_temporary(self, path: Any) -> None:
        self._temporary.add(_real(path))

    def note_folder(self, path: Any) -> None:
        self._own_folders.add(_real(path))

    def matter(self, path: str, by_library: bool) -> bool:
        if _DEVICES.match(path) or "__pycache__" in path.split(os.sep):
            return False
        path = _real(path)
        lineage = _lineage(path)
        if self._temporary.intersection(lineage):
            return False
        if by_library and (_CACHES.search(path) or stack.is_library_file(path)):
            return False
        temp = next((folder for folder in lineage[1:] if folder in _temp_folders()), None)
        if temp is None:
            return not (by_library and self._is_library_state(lineage))
        if self._work_folders.intersection(lineage[: lineage.index(temp) + 1]):
            return True
        below = lineage[: lineage.index(temp)]
        if any(_mentions(text, below) for text in _handed_texts()):
            return True
        # A folder that someone else prepared is not the agent's scratch space.
        return not by_library and len(below) > 1 and below[-1] not in self._own_folders

    @cached_property
    def _work_folders(self) -> set[str]:
        script = getattr(sys.modules.get("__main__"), "__file__", None)
        return {_real(stack.START_FOLDER), os.path.dirname(_real(script or "script"))}

    def _is_library_state(self, lineage: list[str]) -> bool:
        """Libraries keep it in the hidden folders of the home folder, or where XDG says."""
        home = _real(os.path.expanduser("~"))
        if home in lineage[1:]:
            top = lineage[lineage.index(home) - 1]
            hidden = os.path.basename(top).startswith(".") or os.path.basename(top) == "Library"
            if hidden and top != lineage[0]:
                return not self._work_folders.intersection(lineage[: lineage.index(home)])
        standard = (os.environ.get(f"XDG_{kind}_HOME") for kind in ("CACHE", "DATA", "STATE"))
        return any(folder and _real(folder) in lineage for folder in standard)


def _real(path: Any) -> str:
    return os.path.realpath(os.fsdecode(path))


def _lineage(path: str) -> list[str]:
    lineage = [path]
    while (parent := os.path.dirname(lineage[-1])) != lineage[-1]:
        lineage.append(parent)
    return lineage


def _temp_folders() -> set[str]:
    named = filter(None, map(os.environ.get, ("TMPDIR", "TEMP", "TMP")))
    return {_real(folder) for folder in (*named, "/tmp", "/var/tmp")}


def _handed_texts() -> list[str]:
    values = [value for name, value in os.environ.items() if not _SURROUNDINGS.fullmatch(name)]
    return [*sys.argv[1:], *values]


def _mentions(text: str, paths: Iterable[str]) -> bool:
    """Whether `text` is one of `paths`, or ends in one, as in "--out=PATH" or "sqlite:///PATH"."""
    _, slash, rest = text.partition(os.sep)
    return bool(slash) and _real(slash + rest.lstrip(os.sep)) in paths
