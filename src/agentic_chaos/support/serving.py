"""What our HTTP servers share: a listening socket, and the fastest event loop at hand."""

import asyncio
import errno
import socket
import threading
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager
from typing import Any

from agentic_chaos.support.errors import UsageError

BACKLOG = 4096


def listen(host: str, port: int) -> socket.socket:
    if not 0 <= port <= 65535:
        raise UsageError(f"Port {port} is not between 0 and 65535.")
    if not host.strip():  # which would mean every interface
        raise UsageError("The host to listen on is empty.")
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, backlog=BACKLOG)
    except (OSError, TypeError, UnicodeError) as error:
        if getattr(error, "errno", None) == errno.EADDRINUSE:
            raise UsageError(f"Port {port} is in use. Choose another with --port.") from error
        raise UsageError(f"Cannot listen on {host}:{port}: {error}") from error


def new_loop() -> asyncio.AbstractEventLoop:
    try:
        import uvloop
    except ImportError:
        return asyncio.new_event_loop()
    return uvloop.new_event_loop()


@contextmanager
def loop_thread(name: str) -> Iterator[Callable[[Coroutine[Any, Any, None]], None]]:
    """An event loop on a thread of its own. Yields a function that runs a coroutine there."""
    loop = new_loop()
    thread = threading.Thread(target=loop.run_forever, name=name, daemon=True)
    thread.start()
    try:
        yield lambda coroutine: asyncio.run_coroutine_threadsafe(coroutine, loop).result()
    finally:
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()
