"""A wait for files, such as an event loop's, that a jump can cut short."""

import select
from _socket import socketpair
from contextlib import suppress
from typing import Any

from agentic_chaos.in_agent.virtual.timeline import Waiter

_EVENT_READ, _EVENT_WRITE = 1, 2


class FileWaiter(Waiter):
    def __init__(self, files: list[tuple[int, int]], seconds: float | None) -> None:
        """Each file is a descriptor, and the events that `poll` is to look for."""
        super().__init__(seconds)
        self._files = files
        self._wake_writer, self._wake_reader = socketpair()
        self._wake_writer.setblocking(False)

    def __del__(self) -> None:
        # Only now is it sure that no other thread is about to wake this one.
        self._wake_writer.close()
        self._wake_reader.close()

    def wake(self) -> None:
        self.woken = True
        with suppress(BlockingIOError):
            self._wake_writer.send(b"!")

    def block(self, real_seconds: float) -> None:
        wake_reader = self._wake_reader.fileno()
        for descriptor, _ in _poll([*self._files, (wake_reader, select.POLLIN)], real_seconds):
            if descriptor == wake_reader:
                self._wake_reader.recv(4096)
            else:
                self.released = True

    def is_quiet(self) -> bool:
        return not _poll(self._files, 0) and super().is_quiet()


def files_of(selector: Any) -> list[tuple[int, int]]:
    if hasattr(selector, "fileno"):
        return [(selector.fileno(), select.POLLIN)]
    return [(key.fd, _mask(key.events)) for key in selector.get_map().values()]


def _mask(events: int) -> int:
    return (events & _EVENT_READ and select.POLLIN) | (events & _EVENT_WRITE and select.POLLOUT)


def _poll(files: list[tuple[int, int]], seconds: float) -> list[tuple[int, int]]:
    poller = select.poll()
    for descriptor, mask in files:
        poller.register(descriptor, mask)
    return poller.poll(seconds * 1000)
