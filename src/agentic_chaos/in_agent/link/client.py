"""The agent's end of the link to the process that launched it.

Every Python process under the command loads this at start-up, so it imports next to nothing.
"""

from __future__ import annotations

import _socket
import os

from agentic_chaos.in_agent import variables
from agentic_chaos.in_agent.link import frames

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from agentic_chaos.protocols.http import Request
    from agentic_chaos.protocols.steps import Exchange, Handler


class Link:
    """A Handler whose engine is in the launching process.

    Each conversation takes a connection of its own from a pool, so none needs a lock, and one may
    begin in the middle of another, as from a signal handler or a finalizer.
    """

    def __init__(self, address: str) -> None:
        self.address = address
        self.skipped = 0.0
        """Seconds that this process's clock has jumped. Every message carries them."""
        self.jumps: Callable[[], bool] = lambda: False
        """Whether the caller is on virtual time."""
        self._idle: list[_socket.socket] = []
        self._connections: set[_socket.socket] = set()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._leave_to_parent)

    def open(self, request: Request) -> Exchange | None:
        from agentic_chaos.in_agent.link.exchange import open_exchange

        return open_exchange(self, request)

    def report_bug(self, description: str) -> None:
        self.tell("bug", description)

    def report_uncovered(self, description: str) -> None:
        self.tell("uncovered", description)

    def tell(self, topic: str, *details: Any) -> bool:
        """Returns True once the launcher has taken note, or False if it is gone."""
        try:
            connection = self.take()
            self.ask(connection, topic, *details)
        except (OSError, ValueError):
            return False
        self.give_back(connection)
        return True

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

    def ask(self, connection: _socket.socket, topic: str, *details: Any) -> Any:
        try:
            frames.send(connection, (topic, os.getpid(), self.skipped, details))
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


_links: dict[str, Link] = {}


def link_to(address: str) -> Link:
    for link in _links.values():
        if link.address == address:
            return link
    return _links.setdefault(address, Link(address))


def connect(address: str | None = None) -> Handler | None:
    """The engine of the `run` or `explore` that this process is under, if there is one."""
    address = address or os.environ.get(variables.LINK)
    return link_to(address) if address else None


def ancestors_address() -> str | None:
    """The address of the run that this process is under, for when the environment doesn't say."""
    from agentic_chaos.in_agent.link.discovery import ancestors_addresses

    return next((found for found in ancestors_addresses() if link_to(found).tell("ping")), None)


def mark(success: bool, reason: str | None = None) -> None:
    """Tell `run` or `explore` how the agent judges its own work. Elsewhere, do nothing."""
    if address := os.environ.get(variables.LINK):
        link_to(address).tell("mark", bool(success), "" if reason is None else f"{reason!s}")
