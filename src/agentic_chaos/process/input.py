"""Feeding a child its standard input, and keeping a copy for the runs that follow."""

import os
import select
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress

from agentic_chaos.support.errors import UsageError

MAX_INPUT_BYTES = 16 << 20
TOO_MUCH = f"its piped input is over the limit of {MAX_INPUT_BYTES >> 20} MiB"
# CI, and many a parent process, leaves a pipe open that nobody writes to.
SILENCE_SECONDS = 5.0
_GLANCE_SECONDS = 0.1

Source = bytes | int
"""The input itself, or a descriptor to read it from."""


def piped() -> Source:
    """Our own standard input, unless that is a terminal."""
    return b"" if os.isatty(0) else 0


def at_hand(source: Source) -> bytes:
    """What `source` has now, without waiting for more."""
    given = bytearray()
    for chunk in _chunks(source, _GLANCE_SECONDS, lambda: True):
        given += chunk
        if len(given) > MAX_INPUT_BYTES:
            raise UsageError(f"The agent cannot be run: {TOO_MUCH}.")
    return bytes(given)


class Feed:
    """A pipe that gets `source` as it comes, so a child that reads no input waits for none.

    Close `read_end` once the child has it.
    """

    def __init__(self, source: Source, on_flood: Callable[[], None]) -> None:
        self._given = bytearray()
        self._wanted = True
        if source == b"":
            self.read_end = os.open(os.devnull, os.O_RDONLY)
        else:
            self.read_end, write_end = os.pipe()
            arguments = source, write_end, on_flood
            threading.Thread(target=self._write, args=arguments, daemon=True).start()

    def finish(self) -> bytes:
        """All that the child was offered."""
        self._wanted = False
        return bytes(self._given)

    def _write(self, source: Source, write_end: int, on_flood: Callable[[], None]) -> None:
        with suppress(OSError), open(write_end, "wb") as pipe:
            for chunk in _chunks(source, SILENCE_SECONDS, lambda: self._wanted):
                self._given += chunk
                if len(self._given) > MAX_INPUT_BYTES and isinstance(source, int):
                    return on_flood()
                pipe.write(chunk)
                pipe.flush()
        return None


def _chunks(source: Source, silence: float, wanted: Callable[[], bool]) -> Iterator[bytes]:
    """They end with the input, or after `silence` seconds without any."""
    if isinstance(source, bytes):
        yield source
        return
    waited = 0.0
    with suppress(OSError):  # It is closed, or open only for writing, as `nohup` leaves it.
        while waited < silence and wanted():
            waited += _GLANCE_SECONDS
            if select.select([source], [], [], _GLANCE_SECONDS)[0]:
                if not (chunk := os.read(source, 1 << 16)):
                    return
                waited = 0.0
                yield chunk
