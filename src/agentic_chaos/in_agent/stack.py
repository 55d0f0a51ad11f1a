"""Telling the agent's own code from the libraries that it uses."""

import os
import sys
from collections.abc import Iterable, Iterator
from types import FrameType

START_FOLDER = os.getcwd()
# multiprocessing starts a process with a -c string of its own.
_IS_SPAWNED = "--multiprocessing-fork" in sys.argv
_OUR_PACKAGE = os.path.dirname(os.path.dirname(__file__))
_LIBRARY_FOLDERS = tuple(
    folder + os.sep
    for folder in (
        os.path.dirname(os.__file__),
        _OUR_PACKAGE,
        os.path.join(os.path.dirname(_OUR_PACKAGE), "agentgauntlet"),
        os.path.join(sys.prefix, "Scripts" if os.name == "nt" else "bin"),  # Console scripts.
    )
)
_names: dict[str, str] = {}


def is_library_file(path: str) -> bool:
    return path.startswith(_LIBRARY_FOLDERS) or "site-packages" in path or "dist-packages" in path


def is_own(frame: FrameType) -> bool:
    code = frame.f_code
    path = code.co_filename
    if path.startswith("<"):
        own = module_of(frame) == "__main__" and not _IS_SPAWNED
    else:
        own = not is_library_file(path)
    # The trampoline in front of a local tool keeps the name of the tool's file.
    return own and "__local_tool__" not in code.co_consts


def module_of(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__"))


def outwards(frame: FrameType | None) -> Iterator[FrameType]:
    """`frame` and its callers, short of the fork server that may lie beneath them."""
    while frame is not None and frame.f_code.co_name != "run_as_python_would":
        yield frame
        frame = frame.f_back


def name_of(path: str) -> str:
    """A file's name in findings, which is the same on every machine."""
    if path not in _names:
        inside = os.path.normpath(path).removeprefix(START_FOLDER + os.sep)
        _names[path] = os.path.basename(inside) if os.path.isabs(inside) else inside
    return _names[path]


def places(lines: Iterable[tuple[FrameType, int]]) -> tuple[str, ...]:
    """Those of `lines` that are the agent's own, as "agent.py:41". Recursion adds none."""
    own = (f"{name_of(frame.f_code.co_filename)}:{line}" for frame, line in lines if is_own(frame))
    return tuple(dict.fromkeys(own))


def leading_to(frame: FrameType) -> tuple[str, ...]:
    """The agent's lines, innermost first. For a library's thread, where the main one waits."""
    found = _own_callers(frame)
    if not found and (threading := sys.modules.get("threading")):
        return _own_callers(sys._current_frames().get(threading.main_thread().ident))
    return found


def _own_callers(frame: FrameType | None) -> tuple[str, ...]:
    # A line's number is worked out each time that it is read, so libraries' are left unread.
    return places((caller, caller.f_lineno) for caller in outwards(frame) if is_own(caller))


def origin(frame: FrameType) -> str:
    return next(iter(leading_to(frame)), "")


def library_is_importing(frame: FrameType) -> bool:
    """Whether `frame` is running because a library module is being imported."""
    for caller in outwards(frame):
        if caller.f_code.co_name == "<module>" and module_of(caller) != "__main__":
            return not is_own(caller)
    return False
