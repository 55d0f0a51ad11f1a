"""Where a run talks to itself, a socket's timeout must follow the virtual clock too."""

import select
from collections.abc import Callable
from functools import cache
from typing import Any

from agentic_chaos.in_agent.virtual import patches
from agentic_chaos.in_agent.virtual.file_waiter import FileWaiter
from agentic_chaos.in_agent.virtual.timeline import timeline

# A database answers in this time, and so no jump passes over its reply.
_PROMPT_REPLY_SECONDS = 0.003


@cache
def install(socket: Any) -> None:
    def receiving(flags_at: int) -> patches.Function:
        def receive(original: patches.Function, self: Any, /, *args: Any, **kwargs: Any) -> Any:
            flags = args[flags_at] if len(args) > flags_at else kwargs.get("flags", 0)
            timeout = self.gettimeout()
            if timeout != 0 and not flags & socket.MSG_DONTWAIT and _is_local(self):
                _await_data(self.fileno(), timeout)
            return original(self, *args, **kwargs)

        return receive

    def send(original: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        timeline.peers.publish()
        return original(*args, **kwargs)

    patches.around(socket.socket, "recv")(receiving(1))
    patches.around(socket.socket, "recv_into")(receiving(2))
    for name in ("send", "sendall", "sendmsg"):
        patches.around(socket.socket, name)(send)


def _is_local(connection: Any) -> bool:
    try:
        peer = connection.getpeername()
    except OSError:
        return False
    return not isinstance(peer, tuple) or peer[0] == connection.getsockname()[0]


def _await_data(descriptor: int, timeout: float | None) -> None:
    poller = select.poll()
    poller.register(descriptor, select.POLLIN)
    if poller.poll(1000 * min(_PROMPT_REPLY_SECONDS, timeout or 1)):
        return
    if not timeline.park(FileWaiter([(descriptor, select.POLLIN)], timeout)) and not poller.poll(0):
        raise TimeoutError("timed out")
