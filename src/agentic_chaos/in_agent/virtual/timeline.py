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
_LATENESS = 0.01
"""After a drive's exact stops, a timer may be late by this share of the drive so far."""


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

    def stride_from(self, now: float, exact_stops: int) -> float:
        """How far the clock may go without regard to timers, so that heartbeats don't cost."""
        lateness = (now - self.began) * _LATENESS if self.stops > exact_stops else 0.0
        return min(now + lateness, self.deadline)


class Peers:
    """The other processes on this clock. Here there are none."""

    exact_stops = 2_000

    @property
    def room(self) -> float:
        """The seconds by which they have agreed that the clock may jump."""
        return FOREVER

    def renew(self) -> bool:
        """Ask them for more room if there is none. True if they were asked."""
        return False

    def publish(self) -> None:
        """Have them catch up, since they may be about to hear from this process."""


class Timeline:
    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        """Forget every wait, as a forked child must: it has none of its parent's other threads."""
        self.activity = Activity()
        self.peers = Peers()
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
            self.peers.publish()
            self._wake_sleepers()

    def park(self, wait: Waiter) -> bool:
        """Block until `wait` is released (True) or its deadline has come (False)."""
        thread = get_ident()
        outer = self._parked.get(thread)  # A signal handler may wait inside a wait.
        self._parked[thread] = wait
        self.activity.note_progress(thread)
        try:
            while True:
                wait.woken = False
                if not wait.released and wait.deadline > Clock.monotonic() and self.advance():
                    continue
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

    def advance(self) -> bool:
        """Jump to the next deadline, if a drive wants it and nothing real is going on."""
        if not self._drives:
            return False
        with self._lock:
            parked = self._at_rest()
            if parked is not None and self.peers.renew():
                parked = self._at_rest()  # That took a while.
            if parked is None or self.peers.room <= 0:
                return False
            earliest = min((wait.deadline for wait in parked.values()), default=FOREVER)
            now = Clock.monotonic()
            drives = self._drives_at(now)
            if earliest <= now or not drives:
                self._wake_due(parked, now)
                return False
            exact = min(earliest, now + self.peers.room, *(drive.deadline for drive in drives))
            goal = max(exact, *(drive.stride_from(now, self.peers.exact_stops) for drive in drives))
            seconds = max(0.0, min(goal - now + _ROUNDING, _alarm()))
            for drive in drives:
                drive.stops += 1
            self.on_jump(seconds)
            self._jump(parked, seconds)
            return True

    def catch_up(self, skipped: float) -> None:
        """Another process has taken the clock this far."""
        with self._lock:
            if skipped > Clock.skipped:
                self._jump(self._parked.copy(), skipped - Clock.skipped)
                self._wake_sleepers()

    def follow(self, skipped: float) -> float:
        """Catch up, and give the seconds by which another process may jump from there."""
        if not self._lock.acquire(timeout=_RECHECK_SECONDS):
            return 0.0  # This process is leading too.
        try:
            self.catch_up(skipped)
            parked, now = self._parked.copy(), Clock.monotonic()
            if self.activity.holds_others_back(parked) or not _are_quiet(parked):
                return 0.0
            self._wake_due(parked, now)
            deadlines = [wait.deadline for wait in parked.values()]
            return min([now + _alarm(), *deadlines]) - now
        finally:
            self._lock.release()

    def hurry(self, seconds: float) -> None:
        """Drive the clock for this long, whoever waits."""
        self._drives.add(_Drive(seconds))
        self._wake_sleepers()

    def _drives_at(self, now: float) -> list[_Drive]:
        return [drive for drive in self._drives.copy() if drive.deadline > now]

    def _at_rest(self) -> dict[int, Waiter] | None:
        """The waits, if a drive wants a jump and every thread is in one."""
        parked = self._parked.copy()
        if not self._drives_at(Clock.monotonic()) or self.activity.is_busy(parked):
            return None
        return parked if _are_quiet(parked) else None

    def _jump(self, parked: dict[int, Waiter], seconds: float) -> None:
        Clock.skipped += seconds
        self._wake_due(parked, Clock.monotonic())
        if _alarm() < FOREVER:
            self._move_alarm(parked, seconds)

    def _wake_sleepers(self) -> None:
        """Threads that blocked before a jump would now oversleep."""
        for wait in self._parked.copy().values():
            if wait.deadline < FOREVER:
                wait.wake()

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


def _are_quiet(parked: dict[int, Waiter]) -> bool:
    return all(wait.is_quiet() for wait in parked.values())


def _alarm() -> float:
    return signal.getitimer(signal.ITIMER_REAL)[0] or FOREVER


timeline = Timeline()
