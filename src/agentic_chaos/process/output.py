"""Capturing one of a child's output streams."""

import os
import threading
from collections.abc import Callable

MAX_OUTPUT_BYTES = 16 * 1024 * 1024
# A process that has escaped the run may hold the pipe open for ever.
_DRAIN_SECONDS = 1.0


class Capture:
    """A pipe whose last MAX_OUTPUT_BYTES are kept. Close `write_end` once the child has it."""

    def __init__(self, echo_to: int | None, on_flood: Callable[[], None]) -> None:
        self._read_end, self.write_end = os.pipe()
        self._echo_to = echo_to
        self._on_flood = on_flood
        self._kept = bytearray()
        self._echoing = False
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def text(self) -> str:
        self._reader.join(_DRAIN_SECONDS)
        while self._echoing:  # Whoever reads our own output, such as a pager, may take its time.
            self._reader.join(_DRAIN_SECONDS)
        return self.so_far()

    def so_far(self) -> str:
        return bytes(self._kept).decode(errors="replace")

    def _read(self) -> None:
        try:
            while chunk := os.read(self._read_end, 1 << 16):
                self._kept += chunk
                if len(self._kept) > MAX_OUTPUT_BYTES:
                    del self._kept[:-MAX_OUTPUT_BYTES]
                    self._on_flood()
                self._echo(chunk)
        except OSError:
            pass  # Our own output is closed. Closing the pipe passes that on to the child.
        finally:
            self._echoing = False
            os.close(self._read_end)

    def _echo(self, chunk: bytes) -> None:
        if self._echo_to is not None:
            self._echoing = True
            while chunk:
                chunk = chunk[os.write(self._echo_to, chunk) :]
            self._echoing = False
