"""Leaves a copy of the agent just before a call, from which trials fork and carry on."""

import os
import signal
import socket
import sys
from collections.abc import Callable
from contextlib import suppress

from agentic_chaos.in_agent import as_python
from agentic_chaos.in_agent.forking import fork_on_request
from agentic_chaos.in_agent.link.client import Link
from agentic_chaos.in_agent.sandbox.entering import enter
from agentic_chaos.in_agent.virtual import pacer, patches
from agentic_chaos.in_agent.virtual.clock import real_monotonic
from agentic_chaos.protocols.http import Request

_TIMERS = signal.ITIMER_REAL, signal.ITIMER_VIRTUAL, signal.ITIMER_PROF


class Checkpoints:
    """Each copy's control socket goes out on `outlet`. Its forks call `begin_fork`."""

    def __init__(
        self, link: Link, outlet: int, begin_fork: Callable[[dict[str, str]], None]
    ) -> None:
        self._link = link
        self._outlet = socket.socket(fileno=outlet)
        self._begin_fork = begin_fork
        self._stdio = _stdio()
        self._on_request, link.on_request = link.on_request, self._offer

    def _offer(self, request: Request) -> None:
        self._on_request(request)
        if self._is_self_contained() and (mark := (self._link.ask("checkpoint") or {}).get("mark")):
            self._leave_a_copy(mark.encode())

    def _is_self_contained(self) -> bool:
        """Whether a fork would have all of its state, and share none of it with other forks."""
        if not patches.active or len(os.listdir("/proc/self/task")) > 1:
            return False
        # Beside stdio, there are the outlet and the listing itself.
        if len(os.listdir("/proc/self/fd")) != 5 + self._link.pool.idle or _stdio() != self._stdio:
            return False
        with suppress(ChildProcessError):
            os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
            return False
        return not any(signal.getitimer(timer)[0] for timer in _TIMERS)

    def _leave_a_copy(self, mark: bytes) -> None:
        """Returns in this process, and again in each fork of the copy."""
        with open("/proc/self/maps", "rb") as maps:
            if b" rw-s " in maps.read():  # Too slow to look for at every call.
                return
        began, folder, random = real_monotonic(), os.getcwd(), sys.modules.get("random")
        chance = random and random.getstate()
        for output in (1, 2):
            os.write(output, mark)
        control, theirs = socket.socketpair()
        with theirs:
            socket.send_fds(self._outlet, [mark], [theirs.fileno()])
        with control:
            if _fork_unrelated():
                return
            try:
                self._outlet.close()
                timeout = socket.getdefaulttimeout()
                socket.setdefaulttimeout(None)
                control.settimeout(None)
                with open(os.devnull, "r+b") as nothing:
                    for descriptor in range(3):
                        os.dup2(nothing.fileno(), descriptor)
                as_python.freeze()
                order = fork_on_request(control)
                enter(order)
                order.reply.close()
                socket.setdefaulttimeout(timeout)
                os.chdir(folder)
                if random:
                    random.setstate(chance)
                self._link.on_request = self._on_request
                self._begin_fork(order.fields["variables"])
                pacer.carry_on(self._link, real_monotonic() - began)
            except BaseException:
                os._exit(70)  # Returning would let the agent go on, unguarded.


def _fork_unrelated() -> bool:
    """True in the original. The copy is no child of it, so the agent cannot come across it."""
    if pid := os.fork():
        os.waitpid(pid, 0)
        return True
    os.setsid()
    if os.fork():
        os._exit(0)
    return False


def _stdio() -> list[str]:
    with suppress(OSError):
        return [os.readlink(f"/proc/self/fd/{descriptor}") for descriptor in range(3)]
    return []
