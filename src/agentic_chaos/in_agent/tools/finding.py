"""Finds the functions behind the tools that a request offers its model."""

import gc
import re
from _thread import RLock
from collections.abc import Iterator
from contextlib import suppress
from types import FunctionType
from typing import Any

from agentic_chaos.in_agent import stack
from agentic_chaos.in_agent.tools.calling import LocalTool
from agentic_chaos.in_agent.tools.trampoline import can_divert
from agentic_chaos.protocols.http import Request
from agentic_chaos.protocols.steps import Handler

# This finds more than tools. The engine leaves alone whatever the model has not asked for.
_NAME = re.compile(rb'"name"\s*:\s*"([\w.-]{1,128})"')
_ENTRY_METHOD = re.compile(r"_*a?(?:run|call|invoke|execute|forward)(?:_async)?_*")


class ToolFinder:
    def __init__(self, engine: Handler) -> None:
        self._engine = engine
        self._names: set[str] = set()
        self._tools: dict[FunctionType, LocalTool] = {}
        self._some_are_nested = False
        self._lock = RLock()

    def notice(self, request: Request) -> None:
        """Call it before each request goes out."""
        if b'"tools"' not in request.body:
            return
        names = {name.decode() for name in _NAME.findall(request.body)}
        with self._lock:
            # A function inside another is made anew each time that one runs.
            if self._some_are_nested or not names <= self._names:
                self._names |= names
                for name, function in list(self._find(names)):
                    if function not in self._tools:
                        self._tools[function] = LocalTool(function, self._engine)
                    self._tools[function].names.add(name)
                    self._some_are_nested |= "<locals>" in function.__qualname__

    def _find(self, names: set[str]) -> Iterator[tuple[str, FunctionType]]:
        copies = {id(tool.original) for tool in self._tools.values()}
        functions = [
            each
            for each in gc.get_objects()
            if type(each) is FunctionType and _is_own(each) and id(each) not in copies
        ]
        # A decorator's wrapper takes the function's name, but its code does not.
        named = [(f.__code__.co_name, f) for f in functions if f.__code__.co_name in names]
        yield from named
        yield from _registered(names, names - {name for name, _ in named}, functions)
        yield from _methods(names, functions)


def _is_own(function: FunctionType) -> bool:
    path = function.__code__.co_filename
    if path.startswith("<"):
        return function.__globals__.get("__name__") == "__main__" and can_divert(function)
    return not stack.is_library_file(path) and can_divert(function)


def _registered(
    names: set[str], unfound: set[str], functions: list[FunctionType]
) -> Iterator[tuple[str, Any]]:
    """Those kept under a tool's name in a dict, or in one object with an `unfound` name."""
    own = set(map(id, functions))
    for holder in gc.get_referrers(*functions):
        if isinstance(holder, dict):
            entries = dict.copy(holder)
            yield from ((name, entries[name]) for name in names if id(entries.get(name)) in own)
            parts = [] if "__module__" in entries or "__spec__" in entries else [*entries.values()]
        else:
            parts = [] if holder is functions else gc.get_referents(holder)
        found = [part for part in parts if type(part) is str and part in unfound]
        if len(found) == 1:
            yield from ((found[0], part) for part in parts if id(part) in own)


def _methods(names: set[str], functions: list[FunctionType]) -> Iterator[tuple[str, Any]]:
    """The way into an object of the user's own class whose `name` is a tool's."""
    entries = [f for f in functions if _ENTRY_METHOD.fullmatch(f.__code__.co_name)]
    classes = {f.__qualname__.rpartition(".")[0] for f in entries}
    for each in gc.get_objects() if entries else ():
        kind = type(each)
        if kind.__qualname__ in classes:
            with suppress(Exception):  # Its `name` is the user's code.
                if each.name in names:
                    yield from ((each.name, f) for f in entries if f in vars(kind).values())
