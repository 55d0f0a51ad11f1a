"""Does once, in the warm process, what every run would otherwise repeat."""

import os
import stat
import sys
import threading
from importlib import import_module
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


class OwnCodeFence:
    """Keeps libraries from importing the agent's own modules, which may run it or hold state."""

    def __init__(self, names: list[str]) -> None:
        self._names = set(names)
        self.asked_for: str | None = None

    def find_spec(self, name: str, *_: object) -> None:
        if name in self._names:
            self.asked_for = name
            raise ImportError(f"{name} is the agent's own")


def warm_up(profile: dict[str, Any]) -> str | None:
    """Import the libraries. Returns why this process must not be forked, if so."""
    fence: Any = OwnCodeFence(profile["own_modules"])
    sys.meta_path.insert(0, fence)
    failed = _import_in_order(profile["steps"])
    hoisting.hoist(profile["built"])
    sys.meta_path.remove(fence)
    for hook in _OUR_HOOKS:
        import_module(f"agentic_chaos.in_agent.{hook}")
    if fence.asked_for:
        return f"a library imports the agent's own module '{fence.asked_for}'"
    if failed:
        return f"'{failed}' cannot be imported ahead of the agent"
    if path := _open_for_writing():
        return f"a library opens {path} for writing as it is imported"
    others = [thread for thread in threading.enumerate() if thread is not threading.main_thread()]
    if others:
        return f"a library starts a thread ({others[0].name}) as it is imported"
    return None


def _open_for_writing() -> str | None:
    """Forks would share such a file, and so see what the others had written."""
    for entry in tuple(os.scandir("/proc/self/fd")):
        if entry.is_file() and entry.stat(follow_symlinks=False).st_mode & stat.S_IWUSR:
            return os.readlink(entry)
    return None


def _import_in_order(steps: list[Any]) -> str | None:
    """Libraries see the variables that the agent had set when it imported them."""
    before: dict[str, str | None] = {}
    for step in steps:
        if isinstance(step, list):
            name, value = step
            before.setdefault(name, os.environ.get(name))
            os.environ[name] = value
        elif step not in sys.modules:
            try:
                import_module(step)
            except ModuleNotFoundError as error:
                # One that the agent's code made up, or found on a path of its own, is left to it.
                if not f"{step}.".startswith(f"{error.name}."):
                    return str(step)
            except (Exception, SystemExit):
                return str(step)
    for name, original in before.items():
        if original is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = original
    return None
