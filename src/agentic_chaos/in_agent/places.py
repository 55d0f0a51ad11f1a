"""Which writes would outlast a run."""

import os
import re
import tempfile
from collections.abc import Sequence

_PASSING = re.compile(
    r"/dev/(null|zero|full|u?random|tty|ptmx|std(in|out|err)|(fd|pts)/\d+|nvidia.*|dri/.*)\Z"
    r"|/dev/shm/(sem\.|psm_|pym-)|/proc/(self|thread-self|\d+)/|[^/]"
)
# Compilers check these against their sources, and npm's logs are no work of the agent's.
_CACHE = re.compile(r"[/\\](__pycache__|node-compile-cache|tsx(-cache)?-\d+|\.npm/_logs)([/\\]|\Z)")


def is_cache(path: str) -> bool:
    """Whether it only speeds up the next run, which then does just the same."""
    return bool(_CACHE.search(path))


class Places:
    """Writes under `overlaid` are contained, and a trial may write under its `scratch` folder.

    A real run has no such folder. What it newly makes in the temp folder, a trial makes in that.
    """

    def __init__(self, scratch: str | None, overlaid: Sequence[str] = ()) -> None:
        self._overlaid = tuple(os.path.join(folder, "") for folder in overlaid)
        self._temp, self._there_before = None, set[str]()
        if not overlaid:
            self._temp = os.path.join(os.path.realpath(scratch or tempfile.gettempdir()), "")
            self._there_before = set() if scratch else set(os.listdir(self._temp))

    def matter(self, path: str) -> bool:
        if self._is_contained(os.path.normpath(path)):
            return False
        real = os.path.realpath(path)
        if self._temp and (real + os.sep).startswith(self._temp):
            return real.removeprefix(self._temp).partition(os.sep)[0] in self._there_before
        return not self._is_contained(real)

    def _is_contained(self, path: str) -> bool:
        is_passing = is_cache(path) or (os.sep == "/" and _PASSING.match(path))
        return (path + os.sep).startswith(self._overlaid) or bool(is_passing)
