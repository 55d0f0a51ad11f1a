"""What the doors in HTTP libraries share: patching, and deciding whether a request is theirs."""

import sys
from collections.abc import Callable
from functools import update_wrapper
from threading import get_ident
from typing import Any

from agentic_chaos.intercept import in_process, uploads
from agentic_chaos.intercept.driver import Driver, sending, start
from agentic_chaos.intercept.port import Port
from agentic_chaos.protocols.http import Headers, Request
from agentic_chaos.protocols.steps import Handler

Method = Callable[..., Any]


class Door:
    """One library's patches, and the handler that they serve now."""

    def __init__(self) -> None:
        self.handler: Handler | None = None
        self._patches: list[tuple[object, str, Method, Method]] = []

    def patch(self, owner: object, name: str, wrap: Callable[[Method], Method]) -> Method:
        """Replace a function of a class or module with `wrap(function)`, which is returned."""
        original = vars(owner)[name]
        patched = update_wrapper(wrap(getattr(owner, name)), original)
        setattr(owner, name, patched)
        self._patches.append((owner, name, original, patched))
        return patched

    def restore(self) -> None:
        """Undo the patches. One that another tool has since wrapped stays there, inert."""
        self.handler = None
        while self._patches:
            owner, name, original, patched = self._patches.pop()
            if vars(owner).get(name) is patched:
                setattr(owner, name, original)


def admit(
    handler: Handler, port: Port, method: str, url: str, headers: Headers, body: bytes | None
) -> Driver | None:
    """The driver for a request, or None if it passes untouched. A body of None is oversized."""
    unread = body is None or len(body) > uploads.MAX_BODY
    lane = id(task) if (task := current_task()) else get_ident()
    request = Request(method, url, headers, b"" if unread else body or b"", lane=lane)
    outer = sending.get()
    if outer and any(_is_same_call(other, request) for other in outer):
        return None
    if method == "GET" and is_upgrade(headers):
        if not (in_process.observer and in_process.observer.is_inside(url)):
            uploads.report_uncovered(handler, "a WebSocket", url)
        return None
    return uploads.start_unread(handler, request, port) if unread else start(handler, request, port)


def is_upgrade(headers: Headers) -> bool:
    return any(k.lower() == "upgrade" and v.lower() == "websocket" for k, v in headers)


def leads_to(transport: object, stock: type, method: str, depth: int = 3) -> bool:
    """Whether a transport is, or wraps, the library's own.

    If so the door opens down there, where a wrapper's retries can see the faults.
    """
    if isinstance(transport, stock):
        return True
    parts = getattr(transport, "__dict__", {}).values() if depth else ()
    return any(
        hasattr(type(part), method) and leads_to(part, stock, method, depth - 1) for part in parts
    )


def _is_same_call(outer: Request, inner: Request) -> bool:
    """One library sending for another, as opposed to an in-process app making its own calls."""
    from urllib.parse import unquote, urlsplit

    if outer.method != inner.method:
        return False
    if outer.body and outer.body == inner.body:
        return True
    return unquote(urlsplit(outer.url).path or "/") == unquote(urlsplit(inner.url).path or "/")


def current_task() -> object:
    """The running asyncio task or None, found without importing asyncio."""
    tasks = sys.modules.get("asyncio.tasks")
    loop = tasks and sys.modules["asyncio.events"]._get_running_loop()
    return tasks and loop and tasks.current_task(loop)
