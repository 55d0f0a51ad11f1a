"""What our HTTP servers share: a listening socket, and the fastest event loop at hand."""

import asyncio
import errno
import socket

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
