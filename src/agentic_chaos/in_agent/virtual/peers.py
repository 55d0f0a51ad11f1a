"""One clock for all the Python processes of a run that has services.

A process whose drive wants a jump *leads*: the others catch up with it, and say how much further
they can go. It then jumps alone, and has them catch up again before it sends them anything.
"""

import signal
from _socket import socket
from _thread import start_new_thread
from contextlib import suppress

from agentic_chaos.in_agent.link.pool import ConnectionPool
from agentic_chaos.in_agent.virtual.clock import Clock, real_monotonic, real_sleep
from agentic_chaos.in_agent.virtual.timeline import FOREVER, Peers, timeline

_SETTLING_SECONDS = 0.005
_GLANCE_SECONDS = 0.0002


class LinkedPeers(Peers):
    exact_stops = 100  # A server's loop ticks ten times a second.

    def __init__(self, pool: ConnectionPool) -> None:
        self._pool = pool
        self._until = 0.0
        connection = pool.take()
        self._shared = pool.ask(connection, "join")["clock"]
        timeline.catch_up(self._shared)
        start_new_thread(self._follow, (connection,))  # `threading` must not know of it.

    @property
    def room(self) -> float:
        return self._until - Clock.skipped

    def renew(self) -> bool:
        if self.room > 0:
            return False
        self._lead()
        return True

    def publish(self) -> None:
        if Clock.skipped > self._shared:
            self._lead()
        self._until = 0.0

    def _lead(self) -> None:
        with suppress(OSError):  # The run is over.
            connection = self._pool.take()
            reply = self._pool.ask(connection, "lead", clock=Clock.skipped)
            self._pool.give_back(connection)
            self._shared = reply["clock"]
            self._until = FOREVER if reply["until"] is None else reply["until"]
            timeline.catch_up(self._shared)

    def _follow(self, connection: socket) -> None:
        signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
        until = 0.0
        with suppress(OSError):
            while True:
                order = self._pool.ask(
                    connection, "follow", until=None if until == FOREVER else until
                )
                self._until, self._shared = 0.0, max(self._shared, order["clock"])
                if order["hurry"]:
                    timeline.hurry(order["hurry"])
                deadline = real_monotonic() + _SETTLING_SECONDS
                while (
                    room := timeline.follow(order["clock"])
                ) <= 0 and real_monotonic() < deadline:
                    real_sleep(_GLANCE_SECONDS)
                until = Clock.skipped + room
