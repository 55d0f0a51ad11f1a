"""Turns interception on and off for the whole process."""

import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from importlib import import_module
from types import ModuleType

from agentic_chaos.intercept import orphans
from agentic_chaos.intercept.bugs import blame
from agentic_chaos.intercept.door import Door
from agentic_chaos.intercept.on_import import when_imported
from agentic_chaos.protocols.steps import Handler
from agentic_chaos.support.errors import UsageError, suggestion

# For each library, the modules to patch, and the file here whose `install` does it.
_DOORS = {
    "httpx2": {"httpx2": "libraries.httpx_door"},
    "httpx": {"httpx": "libraries.httpx_door"},
    "requests": {"requests": "libraries.requests_door", "urllib3": "libraries.urllib3_door"},
    "aiohttp": {"aiohttp": "libraries.aiohttp_door"},
    "urllib3": {"urllib3": "libraries.urllib3_door"},
    "urllib": {"http.client": "libraries.urllib_door"},
    "mcp": {"mcp.client.stdio": "mcp.client_door"},
}
LIBRARIES = tuple(_DOORS)

_lock = threading.RLock()
_attached: list[tuple[Handler, dict[str, str], bool]] = []
_doors: dict[str, Door] = {}
_patched: set[ModuleType] = set()


@contextmanager
def intercepting(handler: Handler, libraries: Iterable[str] = LIBRARIES) -> Iterator[None]:
    detach = attach(handler, libraries)
    try:
        yield
    finally:
        detach()


def attach(
    handler: Handler, libraries: Iterable[str] = LIBRARIES, *, final: bool = False
) -> Callable[[], None]:
    """Send these libraries' requests, from every thread, to `handler`. Returns how to stop.

    The newest handler wins, but never over a `final` one: a session of the agent's own must not
    take calls from the run that guards them. When the last is detached, the libraries are as they
    were.
    """
    modules: dict[str, str] = {}
    for library in libraries:
        if library not in _DOORS:
            raise UsageError(f"Unknown HTTP library '{library}'.{suggestion(library, LIBRARIES)}")
        modules.update(_DOORS[library])
    attachment = (handler, modules, final)
    with _lock:
        _attached.append(attachment)
        orphans.follow_collector(True)
        for name in modules:
            _doors.setdefault(name, Door())
        _assign_handlers()
        doors = {name: _doors[name] for name in modules}
    # Outside the lock, because this waits for other threads' imports, which may want it.
    cancels = [
        when_imported(name, partial(_install, modules[name], door)) for name, door in doors.items()
    ]

    def detach() -> None:
        orphans.end_all()
        for cancel in cancels:
            cancel()
        with _lock:
            _attached[:] = [other for other in _attached if other is not attachment]
            _assign_handlers()
            if not _attached:
                _restore()

    return detach


def _assign_handlers() -> None:
    by_rank = sorted(_attached, key=lambda attachment: attachment[2])[::-1]
    for name, door in _doors.items():
        door.handler = next((h for h, modules, _ in by_rank if name in modules), None)


def _install(file: str, door: Door, module: ModuleType) -> None:
    handler = door.handler
    if handler is None:
        return
    try:
        install = import_module(f"agentic_chaos.intercept.{file}").install
        with _lock:
            # After httpx2.alias_httpx(), two names lead to one module.
            if door.handler is not None and module not in _patched:
                _patched.add(module)
                install(module, door)
    except Exception as error:  # the agent's own import must succeed regardless
        blame(handler, error)


def _restore() -> None:
    while _doors:
        _doors.popitem()[1].restore()
    _patched.clear()
    orphans.follow_collector(False)
