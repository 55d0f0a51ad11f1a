"""Telling the agent's own code from the libraries that it uses."""

import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from types import FrameType
from typing import Any

from agentic_chaos.in_agent import news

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
_PACKAGE = re.compile(r".*(?:site|dist)-packages[/\\](\w+)")
_packages: dict[str, str | None] = {}
_names: dict[str, str] = {}
if hasattr(os, "register_at_fork"):  # A fork may speak to another run, which knows no name yet.
    os.register_at_fork(after_in_child=_names.clear)

Trail = tuple[tuple[str, ...], tuple[str, ...]]
"""The agent's own lines, and the packages that the first of those called. Innermost first."""
_inherited: dict[int, Callable[[], Trail | None]] = {}
"""By the id of the code with which an event loop runs a task: what led to the running task."""


def is_library_file(path: str) -> bool:
    return path.startswith(_LIBRARY_FOLDERS) or "site-packages" in path or "dist-packages" in path


def is_own(frame: FrameType) -> bool:
    return _package_of(frame) is None


def _package_of(frame: FrameType) -> str | None:
    """None for the agent's own code. Empty for Python's and ours."""
    code = frame.f_code
    path = code.co_filename
    if path not in _packages:
        if path.startswith("<"):
            return None if module_of(frame) == "__main__" and not _IS_SPAWNED else ""
        installed = None if path.startswith(_OUR_PACKAGE + os.sep) else _PACKAGE.match(path)
        _packages[path] = installed[1] if installed else "" if is_library_file(path) else None
    package = _packages[path]
    # The trampoline in front of a local tool keeps the name of the tool's file.
    return "" if package is None and "__local_tool__" in code.co_consts else package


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
        whole = os.path.normpath(os.path.join(START_FOLDER, path))
        roots = (os.path.join(str(each), "") for each in (START_FOLDER, *sys.path))
        root = next(filter(whole.startswith, roots), None)
        _names[path] = whole.removeprefix(root) if root else os.path.basename(whole)
        news.sources[_names[path]] = whole
    return _names[path]


def place(frame: FrameType, line: int) -> str:
    return f"{name_of(frame.f_code.co_filename)}:{line}"


def places(lines: Iterable[tuple[FrameType, int]]) -> tuple[str, ...]:
    """Those of `lines` that are the agent's own, as "agent.py:41". Recursion adds none."""
    return tuple(dict.fromkeys(place(frame, line) for frame, line in lines if is_own(frame)))


def leading_to(frame: FrameType) -> Trail:
    """A library's thread is taken to work for the main one."""
    trail = _trail(frame, _inherited)
    if not trail[0] and (threading := sys.modules.get("threading")):
        return _joined(trail, _trail(sys._current_frames().get(threading.main_thread().ident), {}))
    return trail


def _trail(frame: FrameType | None, inherited: dict[int, Callable[[], Trail | None]]) -> Trail:
    lines: dict[str, None] = {}
    via: dict[str, None] = {}
    for caller in outwards(frame):
        if (package := _package_of(caller)) is None:
            lines[place(caller, caller.f_lineno)] = None
        elif package:
            if not lines:
                via[package] = None
        elif (find := inherited.get(id(caller.f_code))) and (outer := find()):
            return _joined((tuple(lines), tuple(via)), outer)
    return tuple(lines), tuple(via)


def _joined(inner: Trail, outer: Trail) -> Trail:
    via = inner[1] if inner[0] else tuple(dict.fromkeys(inner[1] + outer[1]))
    return tuple(dict.fromkeys(inner[0] + outer[0])), via


def follow_tasks(asyncio: Any) -> None:
    """A task's own frames end at the event loop, so each task keeps what led to it."""
    create_task = asyncio.BaseEventLoop.create_task

    def creating(*args: Any, **kwargs: Any) -> Any:
        task = create_task(*args, **kwargs)
        task._agentic_chaos_trail = _trail(sys._getframe(1), _inherited)
        return task

    def of_running_task() -> Trail | None:
        task = asyncio._get_running_loop() and asyncio.current_task()
        return getattr(task, "_agentic_chaos_trail", None)

    asyncio.BaseEventLoop.create_task = creating
    _inherited[id(asyncio.Handle._run.__code__)] = of_running_task


def origin(frame: FrameType) -> str:
    return next(iter(leading_to(frame)[0]), "")


def library_is_importing(frame: FrameType) -> bool:
    """Whether `frame` is running because a library module is being imported."""
    for caller in outwards(frame):
        if caller.f_code.co_name == "<module>" and module_of(caller) != "__main__":
            return not is_own(caller)
    return False
