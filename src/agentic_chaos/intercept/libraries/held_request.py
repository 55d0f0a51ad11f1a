"""Collects the bytes that a client writes, until they make a whole HTTP/1.1 request."""

import io
from typing import IO

from agentic_chaos.intercept import uploads
from agentic_chaos.intercept.framing import is_chunked
from agentic_chaos.protocols.http import Headers, header


class HeldRequest:
    def __init__(self, head: bytes) -> None:
        first, *lines = head.decode("latin-1").removesuffix("\r\n\r\n").split("\r\n")
        self.method, self.target, _ = first.split(" ")
        fields = (line.partition(":") for line in lines)
        self.headers: Headers = [(name, value.strip()) for name, _, value in fields]
        self.raw: IO[bytes] = io.BytesIO()
        """All that was written. It moves to a temporary file if the body is oversized."""
        self.raw.write(head)
        self._body: bytearray | None = bytearray()
        self._chunked = is_chunked(self.headers)
        length = header(self.headers, "content-length") or ""
        self._wanted = int(length) if length.isdecimal() and not self._chunked else 0
        self._line = b""
        self._in_trailer = False
        self.complete = not self._chunked and not self._wanted

    @property
    def body(self) -> bytes | None:
        """Without its chunk framing. None if it is oversized."""
        return None if self._body is None else bytes(self._body)

    def feed(self, data: bytes) -> None:
        self.raw.write(data)
        source = io.BytesIO(data)
        while not self.complete and (
            part := source.read(self._wanted) if self._wanted else source.readline()
        ):
            if self._wanted:
                self._take_content(part)
            else:
                self._take_framing(part)

    def _take_content(self, part: bytes) -> None:
        self._wanted -= len(part)
        self.complete = not self._chunked and not self._wanted
        if self._body is None:
            return
        if len(self._body) + len(part) <= uploads.MAX_BODY:
            self._body += part
            return
        import shutil
        import tempfile

        held, self.raw, self._body = self.raw, tempfile.TemporaryFile(), None  # noqa: SIM115
        held.seek(0)
        shutil.copyfileobj(held, self.raw)

    def _take_framing(self, part: bytes) -> None:
        self._line += part
        if not part.endswith(b"\n"):
            return
        line, self._line = self._line.strip(), b""
        if self._in_trailer:
            self.complete = not line
        elif line:
            try:
                self._wanted = max(0, int(line.partition(b";")[0], 16))
            except ValueError:
                self.complete = True  # malformed: that is for the server to say
            self._in_trailer = not self._wanted
