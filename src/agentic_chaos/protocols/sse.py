"""Server-sent events. The events' raw bytes always add up to the input, however it was split."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from agentic_chaos.protocols.json_data import Json, dumps

# Room for a generated image in one event. A larger event passes as pieces with no data.
MAX_EVENT_BYTES = 64 << 20
COMMENT = b": keep-alive\n\n"

_BLANK_LINE = re.compile(rb"\n\n|[\r\n]\r\n?")
_BOM = b"\xef\xbb\xbf"


class Event(NamedTuple):
    raw: bytes
    name: str | None
    data: str | None
    """None for a comment, an oversized event, or one that the stream ended inside."""


class Parser:
    def __init__(self) -> None:
        self._pending = bytearray()
        self._oversized = False

    def feed(self, chunk: bytes) -> list[Event]:
        # Only the last two bytes already searched can begin a blank line.
        unsearched = max(0, len(self._pending) - 2)
        self._pending += chunk
        # A final CR may be half of a CRLF, so its event waits for the next byte.
        ends = [
            found.end()
            for found in _BLANK_LINE.finditer(self._pending, unsearched)
            if found.end() < len(self._pending) or found[0].endswith(b"\n")
        ]
        events = [self._close(*span) for span in zip([0, *ends], ends, strict=False)]
        if ends:
            del self._pending[: ends[-1]]
        if len(self._pending) > MAX_EVENT_BYTES:
            events.append(Event(bytes(self._pending[:-2]), None, None))
            del self._pending[:-2]
            self._oversized = True
        return events

    def end(self) -> list[Event]:
        if not self._pending:
            return []
        whole = self._pending.endswith((b"\r\r", b"\n\r"))
        last = self._close(0, None) if whole else Event(bytes(self._pending), None, None)
        self._pending.clear()
        return [last]

    def _close(self, start: int, end: int | None) -> Event:
        raw = bytes(self._pending[start:end])
        oversized, self._oversized = self._oversized or len(raw) > MAX_EVENT_BYTES, False
        return Event(raw, None, None) if oversized else _read(raw)


def _read(raw: bytes) -> Event:
    name, data = None, []
    # Unlike str.splitlines, this splits only at CR and LF.
    for line in raw.removeprefix(_BOM).splitlines():
        field, _, value = line.partition(b":")
        if field == b"data":
            data.append(value.removeprefix(b" "))
        elif field == b"event":
            name = value.removeprefix(b" ").decode(errors="replace")
    return Event(raw, name, b"\n".join(data).decode(errors="replace") if data else None)


def parse(stream: bytes) -> list[Event]:
    parser = Parser()
    return parser.feed(stream) + parser.end()


def event(data: str | Json, name: str | None = None) -> Event:
    encoded = data.encode(errors="backslashreplace") if isinstance(data, str) else dumps(data)
    lines = (encoded + b"\n").splitlines()
    heading = f"event: {name}\n".encode() if name else b""
    raw = heading + b"".join(b"data: %b\n" % line for line in lines) + b"\n"
    return Event(raw, name, b"\n".join(lines).decode())


def join(events: Iterable[Event]) -> bytes:
    return b"".join(each.raw for each in events)
