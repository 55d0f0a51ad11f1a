"""Does once, in the warm process, what every run would otherwise repeat."""

import os
import stat
import sys
import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from itertools import filterfalse
from typing import Any

from agentic_chaos.in_agent import hoisting

_OUR_HOOKS = (
    "dialling",
    "log_files",
    "link.exchange",
    "tools.finding",
    "virtual.pacer",
    "virtual.peers",
    "virtual.sockets",
)


class Warming:
    """`receive` gives the parts of a profile while its run goes on, and then the whole of it.

    As an import finder it keeps libraries behind that run, and from importing the agent's own
    modules, which may run it or hold state.
    """

    def __init__(self, receive: Callable[[], dict[str, Any]]) -> None:
        self._receive = receive
        self._lock = threading.RLock()
        self._whole: dict[str, Any] | None = None
        self._steps: deque[Any] = deque()
        self._passed: set[str] = set()
        self._own: set[str] = set()
        self._asked_for: str | None = None
        self._before: dict[str | None, str | None] = {None: os.getcwd()}

    def warm_up(self) -> str | None:
        """Import the libraries. Returns why this process must not be forked, if so."""
        for hook in _OUR_HOOKS:
            import_module(f"agentic_chaos.in_agent.{hook}")
        finder: Any = self
        sys.meta_path.insert(0, finder)
        while self._whole is None:
            # An import that was under way in the run may yet have failed there too.
            self._take(self._steps.popleft()) if self._steps else self._listen()
        failed = next(filterfalse(self._take, self._whole["steps"]), None)
        for name, original in self._before.items():
            _put(name, original)
        hoisting.hoist(self._whole["built"])
        sys.meta_path.remove(finder)
        if self._asked_for:
            return f"a library imports the agent's own module '{self._asked_for}'"
        if failed:
            return f"'{failed}' cannot be imported ahead of the agent"
        if path := _open_for_writing():
            return f"a library opens {path} for writing as it is imported"
        others = [each for each in threading.enumerate() if each is not threading.main_thread()]
        if others:
            return f"a library starts a thread ({others[0].name}) as it is imported"
        return None

    def find_spec(self, name: str, *_: object) -> None:
        with self._lock:
            while self._whole is None and name not in self._passed:
                self._listen()
        if name in self._own:
            self._asked_for = name
            raise ImportError(f"{name} is the agent's own")

    def _listen(self) -> None:
        with self._lock:
            if self._whole is not None:
                return
            part = self._receive()
            self._own.update(part["own_modules"])
            if "passed" in part:
                self._passed.update(part["passed"])
                self._steps.extend(part["steps"])
            else:
                self._whole = part

    def _take(self, step: Any) -> bool:
        """Libraries see the variables and the folder that the agent had when it imported them."""
        if isinstance(step, list):
            name, value = step
            self._before.setdefault(name, name and os.environ.get(name))
            _put(name, value)
        elif step not in sys.modules:
            try:
                import_module(step)
            except ModuleNotFoundError as error:
                # One that the agent's code made up, or found on a path of its own, is left to it.
                return f"{step}.".startswith(f"{error.name}.")
            except (Exception, SystemExit):
                return False
        return True


def _put(name: str | None, value: str | None) -> None:
    if name is None:
        with suppress(OSError):  # Only the run has a folder that it made.
            os.chdir(str(value))
    elif value is None:
        os.environ.pop(name, None)
    else:
        os.environ[name] = value


def _open_for_writing() -> str | None:
    """Forks would share such a file, and so see what the others had written."""
    for entry in tuple(os.scandir("/proc/self/fd")):
        if entry.is_file() and entry.stat(follow_symlinks=False).st_mode & stat.S_IWUSR:
            return os.readlink(entry)
    return None
