"""Whether real work is going on, in which case the clock must not jump."""

import os
import select
import sys
import threading
from collections.abc import Container, Iterator
from contextlib import AbstractContextManager, contextmanager
from opcode import opname
from types import FrameType
from typing import Any

from agentic_chaos.in_agent.virtual.clock import real_monotonic, real_sleep

_DAEMON_SECONDS = 1.0
"""A background thread that stays in one call for this long is taken to be idle."""
_BYSTANDER_SECONDS = 0.1
"""So is any thread, after this long, of a process that only follows another's clock."""
_REAPING_SECONDS = 0.05
_SERVER_REPLY_SECONDS = 0.05
"""How long a child that takes requests on its stdin gets to answer those that we don't see."""
_SETTLING_SECONDS = 0.02
_GLANCE_SECONDS = 0.0005
_IDLE_IN = frozenset({"_shutdown", "_do_waitpid", "accept"})


class Activity:
    def __init__(self) -> None:
        self._in_flight: set[object] = set()
        self._awaited: set[object] = set()
        self.threads: dict[threading.Thread, list[Any]] = {threading.main_thread(): []}
        """Every live thread, with the waits of those who are joining it."""
        self.hold_until = 0.0
        self.patience = 0.0
        """After this long, a child process or a thread stuck in an unknown call counts as idle."""
        self._programs: dict[int, tuple[Any, float]] = {}
        self._still: dict[int, tuple[tuple[int, int], float]] = {}

    def working(self) -> AbstractContextManager[None]:
        """Surrounds a real send or read."""
        return _counted(self._in_flight)

    def awaiting_program(self) -> AbstractContextManager[None]:
        return _counted(self._awaited)

    def note_program(self, program: Any) -> None:
        self._programs[program.pid] = program, real_monotonic()

    def note_call(self) -> None:
        if any(_is_server(program) for program, _ in self._live_programs()):
            self.hold_until = real_monotonic() + _SERVER_REPLY_SECONDS

    def is_busy(self, parked: Container[int]) -> bool:
        if self._in_flight or self._awaited:
            return True
        now = real_monotonic()
        for program, started in self._live_programs():
            if not _is_server(program) and now - started < self.patience:
                return True
        if now < self.hold_until:
            return True
        others = [thread for thread in self.threads.copy() if thread.ident not in parked]
        if not others:
            return False
        if self._any_works(others, self.patience):
            return True
        real_sleep(_GLANCE_SECONDS)  # One may have just been woken, and want only the GIL.
        return self._any_works(others, self.patience)

    def holds_others_back(self, parked: Container[int]) -> bool:
        """Whether another process must not jump. What this one waits for may well be that one."""
        others = [thread for thread in self.threads.copy() if thread.ident not in parked]
        return bool(self._in_flight) or self._any_works(others, _BYSTANDER_SECONDS)

    def _any_works(self, threads: list[threading.Thread], patience: float) -> bool:
        frames = sys._current_frames()
        works = [self._works(each, frames.get(each.ident or 0), patience) for each in threads]
        return any(works)

    def _works(self, thread: threading.Thread, frame: FrameType | None, patience: float) -> bool:
        now = real_monotonic()
        if frame is None or thread.ident is None:
            return True
        position = id(frame.f_code), frame.f_lasti
        last, since = self._still.get(thread.ident, (None, now))
        if position != last:
            self._still[thread.ident] = position, now
            return True
        if frame.f_code.co_name in _IDLE_IN or _is_entering_a_lock(frame):
            return now - since < _SETTLING_SECONDS
        return now - since < (min(_DAEMON_SECONDS, patience) if thread.daemon else patience)

    def note_progress(self, ident: int) -> None:
        self._still.pop(ident, None)

    def _live_programs(self) -> Iterator[tuple[Any, float]]:
        for pid, (program, started) in self._programs.copy().items():
            if _is_running(program):
                yield program, started
            else:
                self._programs.pop(pid, None)
                if program.returncode is None:  # Its owner has yet to hear of its end.
                    self.hold_until = real_monotonic() + _REAPING_SECONDS


@contextmanager
def _counted(among: set[object]) -> Iterator[None]:
    among.add(work := object())
    try:
        yield
    finally:
        among.discard(work)


def _is_entering_a_lock(frame: FrameType) -> bool:
    """Whether it stands at the head of a `with` whose `__enter__` is not written in Python."""
    code, at = frame.f_code.co_code, frame.f_lasti
    if sys.version_info >= (3, 14):  # It loads the method, and then calls it like any other.
        return opname[code[at - 2]] == "LOAD_SPECIAL" and opname[code[at]] == "CALL"
    return opname[code[at]] in ("SETUP_WITH", "BEFORE_WITH")


def _is_server(program: Any) -> bool:
    stdin = getattr(program, "stdin", None)
    return stdin is not None and not stdin.closed


def _is_running(program: Any) -> bool:
    """Looks without reaping, which is for the program's owner to do."""
    if getattr(program, "method", None) == "forkserver":  # Not our child, but the server's.
        return program.returncode is None and not _is_readable(program.sentinel)
    if not hasattr(os, "waitid"):
        return program.returncode is None
    try:
        return os.waitid(os.P_PID, program.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT) is None
    except ChildProcessError:
        return False


def _is_readable(descriptor: int) -> bool:
    poller = select.poll()
    poller.register(descriptor, select.POLLIN)
    return bool(poller.poll(0))
