"""One program that `--serve` starts, from its start until it has shut down."""

import os
import signal
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from agentic_chaos.process import observing
from agentic_chaos.process.inside import Address, Inside
from agentic_chaos.process.output import Capture
from agentic_chaos.process.processes import POSIX, Process, kill_group, kill_tree

START_SECONDS = 120.0
WORKER_QUIET_SECONDS = 10.0
"""A service that has been idle for this long, and does not listen, is taken to be a worker."""
SHUTDOWN_SECONDS = 30.0
_KNOWN_WORKER_QUIET_SECONDS = 0.1
_SETTLING_SECONDS = 5.0
_LOOK_SECONDS = 0.02


class Habits:
    """What its first run showed of a service, so that later runs know what to wait for."""

    def __init__(self) -> None:
        self.addresses: set[Address | str] | None = None
        self.shuts_down: bool | None = None


class Service:
    """`on_exit` is called once its process has ended, for whatever reason."""

    def __init__(
        self,
        process: Process,
        forked: bool,
        output: Capture,
        habits: Habits,
        on_exit: Callable[["Service"], None],
    ) -> None:
        self.process = process
        self.forked = forked
        self.output = output
        self.habits = habits
        self.addresses: set[Address | str] = set()
        self.exit_code: int | None = None
        self.asked_to_end = False
        self._exited = threading.Event()
        threading.Thread(target=self._await_exit, args=[on_exit], daemon=True).start()

    def await_ready(
        self, inside: Inside, is_calling: Callable[[], bool], given_up: Callable[[], bool]
    ) -> bool:
        """False if it has ended, or has neither listened nor come to rest in time."""
        known, quiet = self.habits.addresses, 0.0
        enough = WORKER_QUIET_SECONDS if known is None else _KNOWN_WORKER_QUIET_SECONDS
        deadline = time.monotonic() + START_SECONDS
        while len(self.addresses) < max(1, len(known or ())) and (known or quiet < enough):
            if self._exited.is_set() or given_up() or time.monotonic() > deadline:
                return False
            stirred = inside.changed.wait(_LOOK_SECONDS)
            inside.changed.clear()
            idle = not (stirred or is_calling() or observing.is_family_working(self.process.pid))
            quiet += _LOOK_SECONDS * idle
            if known and all(isinstance(at, tuple) and inside.holds(*at) for at in known):
                self.addresses = known  # The kernel's tables are slow to read.
            elif stirred or not known or (idle and quiet >= enough):
                self.addresses = observing.listening(self.process.pid)
        # A database listens before it has recovered, and turns clients away until it has.
        self.settle(is_calling)
        if known is None:
            self.habits.addresses = self.addresses = observing.listening(self.process.pid)
        for address in self.addresses:
            if not isinstance(address, str):
                inside.add(address)
        return not (self._exited.is_set() or self.asked_to_end)

    def settle(self, is_calling: Callable[[], bool]) -> None:
        """Wait a while for it to run out of work."""
        observing.await_rest(self.process.pid, _SETTLING_SECONDS, is_calling)
        if not observing.is_alive(self.process.pid):
            self._exited.wait()

    def shut_down(self, hurry: Callable[[], None]) -> bool:
        """Ask it to end, and then make it. False if it took longer than it does with no fault."""
        self.asked_to_end = True
        if self._exited.is_set():
            return True
        pid, habits = self.process.pid, self.habits
        left = observing.family(pid)  # A shell ends at once, ahead of what it has started.
        with suppress(OSError):
            os.killpg(pid, signal.SIGTERM) if POSIX else os.kill(pid, signal.SIGTERM)
        hurry()
        patience = 0.0 if habits.shuts_down is False else SHUTDOWN_SECONDS
        deadline = time.monotonic() + patience
        self._exited.wait(patience)
        while (left := list(filter(observing.is_alive, left))) and time.monotonic() < deadline:
            time.sleep(observing.GLANCE_SECONDS)
        for member in left:
            kill_tree(member)
        self._exited.wait()
        kill_group(pid)
        if habits.shuts_down is None:
            habits.shuts_down = not left
        return not (left and habits.shuts_down)

    def kill(self) -> None:
        self.asked_to_end = True
        if not self._exited.is_set():
            kill_tree(self.process.pid)

    def await_exit(self) -> None:
        self._exited.wait()

    def _await_exit(self, on_exit: Callable[["Service"], None]) -> None:
        self.exit_code = self.process.wait()
        if not self.asked_to_end:
            kill_group(self.process.pid)
        try:
            on_exit(self)
        finally:
            self._exited.set()
