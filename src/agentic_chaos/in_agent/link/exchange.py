"""An exchange whose generator runs in the launching process."""

import sys
from _socket import socket
from _thread import get_ident
from typing import Any

from agentic_chaos.in_agent import stack
from agentic_chaos.in_agent.cause import has_called
from agentic_chaos.in_agent.link.client import Link
from agentic_chaos.in_agent.link.packing import pack, unpack
from agentic_chaos.protocols.http import Request
from agentic_chaos.protocols.steps import Drop, Interrupted, Step


class RemoteExchange:
    """Each answer brings one or more steps, and says whether the exchange ended after them."""

    def __init__(self, link: Link) -> None:
        self._link = link
        self._connection: socket | None = None
        self._steps: list[Step] = []

    def begin(self, request: Request) -> bool:
        """False if the engine leaves `request` alone."""
        importing = stack.library_is_importing(sys._getframe())
        self._ask("open", pack(request), self._link.jumps(), importing)
        return bool(self._steps)

    def send(self, result: Any, /) -> Step:
        if not self._steps and self._connection is not None:
            self._ask("send", pack(result))
        return self._next()

    def throw(self, interruption: Interrupted, /) -> Step:
        self._steps.clear()
        if self._connection is not None:
            self._ask("throw", interruption.cause, interruption.message, interruption.received)
        return self._next()

    def __del__(self) -> None:
        if self._connection is not None:
            self._link.discard(self._connection)

    def _next(self) -> Step:
        if not self._steps:
            raise StopIteration
        return self._steps.pop(0)

    def _ask(self, topic: str, *details: Any) -> None:
        held, self._connection = self._connection, None
        try:
            connection = held or self._link.take()
            steps, ended = self._link.ask(connection, topic, *details)
        except OSError as error:
            if isinstance(error, TimeoutError) and error.errno is None:
                raise  # From the agent's own alarm handler.
            # With no engine to guard it, a real call could repeat a write.
            self._steps = [] if topic == "throw" else [Drop()]
            return
        self._steps = [unpack(step) for step in steps]
        if ended:
            self._link.give_back(connection)
        else:
            self._connection = connection


def open_exchange(link: Link, request: Request) -> RemoteExchange | None:
    has_called.set(True)
    exchange = RemoteExchange(link)
    origin = request.origin or stack.origin(sys._getframe())
    located = request._replace(origin=origin, lane=request.lane or get_ident())
    return exchange if exchange.begin(located) else None
