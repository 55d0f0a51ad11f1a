"""Passing our signals on to a child that runs in our place."""

import os
import signal
import threading
from contextlib import suppress
from typing import Any

from agentic_chaos.process.processes import POSIX, family_of

_PASSED_ON = ("SIGINT", "SIGQUIT", "SIGTERM", "SIGHUP", "SIGUSR1", "SIGUSR2")
_TYPED = ("SIGINT", "SIGQUIT")


def has_terminal() -> bool:
    """Whether we have a controlling terminal. A child must stay in our group to use it."""
    try:
        os.close(os.open("/dev/tty", os.O_RDONLY))
    except OSError:
        return not POSIX
    return True


class SignalForwarder:
    """Passes signals on until `restore`. Does nothing unless made on the main thread."""

    def __init__(self, pid: int | None, own_group: bool) -> None:
        self.pid = pid
        self.last: int | None = None
        self._own_group = own_group
        self._before: dict[int, Any] = {}
        if threading.current_thread() is threading.main_thread():
            for name in _PASSED_ON:
                number = getattr(signal, name, None)
                if number and signal.getsignal(number) not in (signal.SIG_IGN, None):
                    self._before[number] = signal.signal(number, self._forward)

    def restore(self) -> None:
        while self._before and threading.current_thread() is threading.main_thread():
            signal.signal(*self._before.popitem())

    def _forward(self, number: int, _frame: object) -> None:
        self.last = number
        if self.pid is None:
            return
        with suppress(OSError):
            if self._own_group:
                os.killpg(self.pid, number)
            elif signal.Signals(number).name not in _TYPED:  # The terminal tells it of those.
                for member in family_of(self.pid):
                    os.kill(member, number)
