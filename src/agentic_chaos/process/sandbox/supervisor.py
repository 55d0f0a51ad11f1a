"""A thread that answers one run's trapped system calls."""

import errno
import os
import select
import threading
from collections.abc import Callable
from contextlib import suppress

from agentic_chaos.process.sandbox.syscalls import Syscall


class Supervisor:
    """Once it has closed, every trapped call fails, as it does if we are killed."""

    def __init__(self, report_bug: Callable[[str], None]) -> None:
        self._report_bug = report_bug
        self._wakeup, self._alarm = os.pipe()
        self._poller = select.epoll()
        self._poller.register(self._wakeup, select.EPOLLIN)
        self._readers: dict[int, Callable[[], None]] = {}
        self._listeners: list[int] = []
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    def answer(self, listener: int, decide: Callable[[Syscall], int | None]) -> None:
        def answer_one() -> None:
            call = Syscall(listener)
            error: int | None = errno.EACCES
            try:
                error = decide(call)
            finally:
                call.answer(error)

        self._listeners.append(listener)
        self.read(listener, answer_one)

    def read(self, descriptor: int, reader: Callable[[], None]) -> None:
        self._readers[descriptor] = reader
        self._poller.register(descriptor, select.EPOLLIN)

    def has_processes(self) -> bool:
        poller = select.poll()
        for listener in self._listeners:
            poller.register(listener, select.POLLHUP)
        return len(poller.poll(0)) < len(self._listeners)

    def close(self) -> None:
        os.write(self._alarm, b"!")
        self._thread.join()
        self._poller.close()
        for descriptor in (self._wakeup, self._alarm, *self._listeners):
            os.close(descriptor)

    def _serve(self) -> None:
        while self._wakeup not in (ready := dict(self._poller.poll())):
            for descriptor, events in ready.items():
                try:
                    if events & select.EPOLLIN:
                        with suppress(OSError):  # A signal has taken the call back.
                            self._readers[descriptor]()
                    elif events & select.EPOLLHUP:
                        self._poller.unregister(descriptor)
                except Exception:
                    import traceback

                    self._report_bug(traceback.format_exc())
