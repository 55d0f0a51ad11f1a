"""An exchange whose generator runs in the launching process."""

import sys
from _socket import socket
from _thread import get_ident
from typing import Any

from agentic_chaos.in_agent import stack
from agentic_chaos.in_agent.link.packing import pack, unpack
from agentic_chaos.in_agent.link.pool import ConnectionPool
from agentic_chaos.protocols.http import Request
from agentic_chaos.protocols.steps import Drop, Interrupted, Step


class RemoteExchange:
    """Each reply brings one or more steps, and says whether the exchange ended after them."""

    def __init__(self, pool: ConnectionPool) -> None:
        self._pool = pool
        self._connection: socket | None = None
        self._steps: list[Step] = []

    def begin(self, request: Request, virtual_time: bool) -> bool:
        """False if the engine leaves `request` alone."""
        importing = stack.library_is_importing(sys._getframe())
        self._ask("open", request=pack(request), virtual_time=virtual_time, importing=importing)
        return bool(self._steps)

    def send(self, result: Any, /) -> Step:
        if not self._steps and self._connection is not None:
            self._ask("send", result=pack(result))
        return self._next()

    def throw(self, interruption: Interrupted, /) -> Step:
        self._steps.clear()
        if self._connection is not None:
            cause, message, received = interruption.args
            self._ask("throw", cause=cause, message=message, received=received)
        return self._next()

    def __del__(self) -> None:
        if self._connection is not None:
            self._pool.discard(self._connection)

    def _next(self) -> Step:
        if not self._steps:
            raise StopIteration
        return self._steps.pop(0)

    def _ask(self, topic: str, **fields: Any) -> None:
        held, self._connection = self._connection, None
        try:
            connection = held or self._pool.take()
            reply = self._pool.ask(connection, topic, **fields)
        except OSError as error:
            if isinstance(error, TimeoutError) and error.errno is None:
                raise  # From the agent's own alarm handler.
            # With no engine to guard it, a real call could repeat a write.
            self._steps = [] if topic == "throw" else [Drop()]
            return
        self._steps = [unpack(step) for step in reply["steps"]]
        if reply["ended"]:
            self._pool.give_back(connection)
        else:
            self._connection = connection


def open_exchange(
    pool: ConnectionPool, request: Request, virtual_time: bool
) -> RemoteExchange | None:
    exchange = RemoteExchange(pool)
    lines, via = stack.leading_to(sys._getframe())
    located = request._replace(
        stack=request.stack + lines, via=via, lane=request.lane or get_ident()
    )
    return exchange if exchange.begin(located, virtual_time) else None
