"""Acting on a module when the agent imports it, without importing it for the agent."""

import sys
import threading
from collections.abc import Callable, Sequence
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

Callback = Callable[[ModuleType], object]

_lock = threading.RLock()
_waiting: list[tuple[str, Callback]] = []


def when_imported(module_name: str, callback: Callback) -> Callable[[], None]:
    """Call `callback(module)` once: now if the module is loaded, else as its import ends.

    Returns a function that cancels the wait.
    """
    wait = (module_name, callback)
    with _lock:
        _waiting.append(wait)
        if _FINDER not in sys.meta_path:
            sys.meta_path.insert(0, _FINDER)
    if sys.modules.get(module_name) is not None:
        _announce(module_name, import_module(module_name))  # waits for another thread's import

    def cancel() -> None:
        _take(lambda other: other is wait)

    return cancel


def _take(wanted: Callable[[tuple[str, Callback]], bool]) -> list[Callback]:
    with _lock:
        taken = [wait[1] for wait in _waiting if wanted(wait)]
        _waiting[:] = [wait for wait in _waiting if not wanted(wait)]
        if not _waiting and _FINDER in sys.meta_path:
            # A new list: an import in progress is walking the old one, and would skip a finder.
            sys.meta_path = [finder for finder in sys.meta_path if finder is not _FINDER]
    return taken


def _announce(name: str, module: ModuleType) -> None:
    for callback in _take(lambda wait: wait[0] == name):
        callback(module)


class _Finder(threading.local):
    asking = False  # other import hooks also ask every finder, this one included

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if self.asking or all(name != awaited for awaited, _ in _waiting):
            return None
        self.asking = True
        try:
            finders = (finder for finder in sys.meta_path if hasattr(finder, "find_spec"))
            spec = next(filter(None, (f.find_spec(name, path, target) for f in finders)), None)
        finally:
            self.asking = False
        if spec is not None and hasattr(spec.loader, "exec_module"):
            spec.loader = _AnnouncingLoader(spec)  # type: ignore[assignment]
        return spec


class _AnnouncingLoader:
    def __init__(self, spec: ModuleSpec) -> None:
        self._spec = spec
        self._loader: Any = spec.loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: ModuleType) -> None:
        self._spec.loader = self._loader
        if module.__loader__ is self:
            module.__loader__ = self._loader
        self._loader.exec_module(module)
        _announce(self._spec.name, module)


_FINDER = _Finder()
