"""Decides when the clock may jump, and how far."""

import signal
import threading
from _thread import RLock, allocate_lock, get_ident
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from agentic_chaos.in_agent.virtual.activity import Activity
from agentic_chaos.in_agent.virtual.clock import Clock, real_monotonic

FOREVER = float("inf")
_RECHECK_SECONDS = 0.005
_ROUNDING = 1e-6
_LONGEST_BLOCK = 86_400.0
_ENDLESS_DRIVE_SECONDS = 86_400.0
"""An endless wait drives the clock this far, and heartbeats then beat in real time."""
_EXACT_STOPS = 2_000
_LATENESS = 0.01
"""After _EXACT_STOPS in one drive, a timer may be late by this share of the drive so far."""


class Waiter:
    """One thread's wait for a deadline, or for another thread to call `release`."""

    def __init__(self, seconds: float | None) -> None:
        self.deadline = FOREVER if seconds is None else Clock.monotonic() + seconds
        self.released = False
        self.woken = False
        self._wake_lock = allocate_lock()
        self._wake_lock.acquire()

    def release(self) -> None:
        self.released = True
        self.wake()

    def wake(self) -> None:
        """Make the thread look again. Until it has, it counts as busy."""
        self.woken = True
        with suppress(RuntimeError):
            self._wake_lock.release()

    def block(self, real_seconds: float) -> None:
        self._wake_lock.acquire(True, real_seconds)

    def is_quiet(self) -> bool:
        return not (self.woken or self.released)


class _Drive:
    def __init__(self, seconds: float) -> None:
        self.began = Clock.monotonic()
        self.deadline = self.began + (_ENDLESS_DRIVE_SECONDS if seconds == FOREVER else seconds)
        self.stops = 0

    def stride_from(self, now: float) -> float:
        """How far the clock may go without regard to timers, so that heartbeats don't cost."""
        lateness = (now - self.began) * _LATENESS if self.stops > _EXACT_STOPS else 0.0
        return min(now + lateness, self.deadline)


class Timeline:
    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        """Forget every wait, as a forked child must: it has none of its parent's other threads."""
        self.activity = Activity()
        self.on_jump: Callable[[float], None] = lambda seconds: None
        self._parked: dict[int, Waiter] = {}
        self._drives: set[_Drive] = set()
        self._lock = RLock()

    @contextmanager
    def driving(self, seconds: float) -> Iterator[None]:
        drive = _Drive(seconds)
        self._drives.add(drive)
        try:
            yield
        finally:
            self._drives.discard(drive)
            # Threads that blocked before the jumps would now oversleep.
            for wait in self._parked.copy().values():
                if wait.deadline < FOREVER:
                    wait.wake()

    def park(self, wait: Waiter) -> bool:
        """Block until `wait` is released (True) or its deadline has come (False)."""
        thread = get_ident()
        outer = self._parked.get(thread)  # A signal handler may wait inside a wait.
        self._parked[thread] = wait
        self.activity.note_progress(thread)
        try:
            while True:
                wait.woken = False
                if not wait.released and wait.deadline > Clock.monotonic():
                    self.advance()
                remaining = wait.deadline - Clock.monotonic()
                if wait.released or remaining <= 0:
                    return wait.released
                wait.block(min(remaining, _RECHECK_SECONDS if self._drives else _LONGEST_BLOCK))
        finally:
            wait.woken = True
            if outer is None:
                self._parked.pop(thread, None)
            else:
                self._parked[thread] = outer

    def advance(self) -> None:
        """Jump to the next deadline, if a drive wants it and nothing real is going on."""
        if not self._drives:
            return
        with self._lock:
            parked, now = self._parked.copy(), Clock.monotonic()
            drives = [drive for drive in self._drives.copy() if drive.deadline > now]
            if not drives or self.activity.is_busy(parked):
                return
            if not all(wait.is_quiet() for wait in parked.values()):
                return
            alarm = signal.getitimer(signal.ITIMER_REAL)[0]
            earliest = min((wait.deadline for wait in parked.values()), default=FOREVER)
            now = Clock.monotonic()
            if earliest <= now:
                self._wake_due(parked, now)
                return
            exact = min(earliest, *(drive.deadline for drive in drives))
            goal = max(exact, *(drive.stride_from(now) for drive in drives))
            seconds = max(0.0, min(goal - now + _ROUNDING, alarm or FOREVER))
            for drive in drives:
                drive.stops += 1
            Clock.skipped += seconds
            self.on_jump(seconds)
            self._wake_due(parked, Clock.monotonic())
            if alarm:
                self._move_alarm(parked, seconds)

    def _wake_due(self, parked: dict[int, Waiter], now: float) -> None:
        for wait in parked.values():
            if wait.deadline <= now:
                wait.wake()

    def _move_alarm(self, parked: dict[int, Waiter], jumped: float) -> None:
        left, interval = signal.setitimer(signal.ITIMER_REAL, 0)
        if left > jumped + _ROUNDING:
            signal.setitimer(signal.ITIMER_REAL, left - jumped, interval)
        else:
            signal.setitimer(signal.ITIMER_REAL, interval, interval)
            main = threading.main_thread().ident or 0
            self.activity.hold_until = real_monotonic() + _RECHECK_SECONDS
            if main in parked:
                parked[main].wake()
            if left:  # Or else it has just gone off by itself.
                signal.pthread_kill(main, signal.SIGALRM)


timeline = Timeline()
