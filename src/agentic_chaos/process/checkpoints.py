"""Our side of `in_agent.checkpoints`: where a run leaves copies, and what it had done by each."""

import os
import re
import socket
import time
from collections.abc import Callable, Collection
from contextlib import suppress
from typing import Any, NamedTuple

from agentic_chaos.process.ending import Ending
from agentic_chaos.process.fork_client import ForkClient

Said = tuple[int, dict[str, Any]]
"""A message on the link, with a number for its connection."""


class CheckpointLost(Exception):
    """Its process is gone, so the run did not start."""


class Checkpoint(NamedTuple):
    place: int
    """How many calls came before it."""
    said: list[Said]
    seconds: float
    epoch: float
    """When its run began, which is what its forks' clocks go by."""
    forks: ForkClient | None = None
    stdout: str = ""
    stderr: str = ""


class Checkpointer:
    """For one run. `calls` tells how many calls it has made. Closing it ends the copies."""

    def __init__(self, places: Collection[int], calls: Callable[[], int]) -> None:
        self.said: list[Said] = []
        self._places = set(places)
        self._calls = calls
        self._inlet, self.outlet = socket.socketpair(type=socket.SOCK_DGRAM)
        self._sockets = [self._inlet, self.outlet]
        self._offered: dict[str, Checkpoint] = {}
        """By the mark that the agent puts in its output, which we read with some delay."""
        self.has_changed_files: Callable[[], object] = lambda: False

    def answer(self, now: float) -> dict[str, Any]:
        """For an agent that could leave a copy. Its forks would not see files that it has made."""
        place, mark = self._calls(), os.urandom(16).hex()
        if place not in self._places or self.has_changed_files():
            return {"mark": None}
        self._places.remove(place)
        self._offered[mark] = Checkpoint(place, self.said[:], now, time.time() - now)
        return {"mark": mark}

    def collect(self, ending: Ending) -> list[Checkpoint]:
        """Once the run has ended."""
        taken = []
        self._inlet.setblocking(False)
        with suppress(BlockingIOError):
            while True:
                said, (descriptor,), *_ = socket.recv_fds(self._inlet, 64, 1)
                self._sockets.append(control := socket.socket(fileno=descriptor))
                control.set_inheritable(False)
                mark = said.decode()
                out, err = (self._before(mark, text) for text in (ending.stdout, ending.stderr))
                taken.append(
                    self._offered[mark]._replace(forks=ForkClient(control), stdout=out, stderr=err)
                )
        return taken

    def close(self) -> None:
        for each in self._sockets:
            each.close()

    def _before(self, mark: str, output: str) -> str:
        return re.sub("|".join(self._offered), "", output.partition(mark)[0])
