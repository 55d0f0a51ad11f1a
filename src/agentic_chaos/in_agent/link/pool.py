"""One process's connections to its launcher."""

import _socket
import os
from typing import Any

from agentic_chaos.in_agent import news, variables
from agentic_chaos.in_agent.link import frames


class ConnectionPool:
    """Each conversation takes a connection of its own.

    So none needs a lock, and one may begin in the middle of another, as from a signal handler or
    a finalizer.
    """

    def __init__(self, address: str) -> None:
        self.address = address
        self.skipped = 0.0
        """Seconds that this process's clock has jumped. Every message carries them."""
        service = os.environ.get(variables.SERVICE)
        self._sender = {"service": int(service)} if service else {}
        self._idle: list[_socket.socket] = []
        self._connections: set[_socket.socket] = set()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._leave_to_parent)

    @property
    def idle(self) -> int:
        """How many of its connections are open, and in no conversation."""
        return len(self._idle)

    def take(self) -> _socket.socket:
        try:
            return self._idle.pop()
        except IndexError:
            port, _, token = self.address.partition("/")
        connection = _socket.socket()
        self._connections.add(connection)
        try:
            connection.settimeout(None)
            connection.setsockopt(_socket.IPPROTO_TCP, _socket.TCP_NODELAY, 1)
            connection.connect(("127.0.0.1", int(port)))
            connection.sendall(token.encode())
        except BaseException:
            self.discard(connection)
            raise
        return connection

    def ask(self, connection: _socket.socket, topic: str, /, **fields: Any) -> Any:
        try:
            envelope = {"topic": topic, "pid": os.getpid(), "skipped": self.skipped}
            frames.send(connection, envelope | self._sender | news.take() | fields)
            return frames.receive(connection)
        except BaseException:
            self.discard(connection)
            raise

    def give_back(self, connection: _socket.socket) -> None:
        self._idle.append(connection)

    def discard(self, connection: _socket.socket) -> None:
        self._connections.discard(connection)
        connection.close()

    def _leave_to_parent(self) -> None:
        self.skipped = 0.0
        self._idle.clear()
        for connection in tuple(self._connections):
            self.discard(connection)
