"""AWS's binary event streams, as botocore's `eventstream.py` reads them.

A frame is its length and that of its headers, a checksum of those, the headers, a JSON payload, and
a checksum of it all.
"""

import struct
from base64 import b64decode, b64encode
from collections.abc import Callable, Iterator
from contextlib import suppress
from zlib import crc32

from agentic_chaos.protocols.framing import Framing, Parser
from agentic_chaos.protocols.json_data import Json, as_text, dumps, load_object
from agentic_chaos.protocols.sse import MAX_EVENT_BYTES, Event

_PRELUDE = struct.Struct(">III")
_CHECKSUM_BYTES = 4
_STRING = 7
# The size of a header's value, by its type. Bytes (6) and strings (7) give their own.
_VALUE_BYTES = {0: 0, 1: 0, 2: 1, 3: 2, 4: 4, 5: 8, 8: 8, 9: 16}


class _FrameParser:
    def __init__(self) -> None:
        self._pending = bytearray()
        self._lost = False
        """A frame's length could not be trusted, so nothing after it can be read."""

    def feed(self, chunk: bytes) -> list[Event]:
        self._pending += chunk
        events = []
        while len(self._pending) >= _PRELUDE.size and not self._lost:
            length = _frame_length(self._pending)
            if length is None:
                self._lost = True
            elif length > len(self._pending):
                break
            else:
                events.append(_read(bytes(self._pending[:length])))
                del self._pending[:length]
        return events + self.end() if self._lost else events

    def end(self) -> list[Event]:
        rest, self._pending = bytes(self._pending), bytearray()
        return [Event(rest, None, None)] if rest else []


class EventStream(Framing):
    """An event that is named "chunk" wraps a model's own, and reads as that."""

    content_type = "application/vnd.amazon.eventstream"

    def parser(self) -> Parser:
        return _FrameParser()

    def event(self, data: str | Json, name: str | None = None) -> Event:
        text = data if isinstance(data, str) else dumps(data).decode()
        payload = text.encode(errors="backslashreplace")
        if name and name.endswith("Exception"):
            return Event(_frame("exception", name, payload), name, text)
        return Event(_frame("event", *self._wrapped(name or "", payload)), name, text)

    def readable(self, body: bytes) -> bytes:
        return b"\n".join(e.raw if e.data is None else e.data.encode() for e in self.parse(body))

    def edit_text(self, body: bytes, edit: Callable[[bytes], bytes]) -> bytes:
        def edited(event: Event) -> bytes:
            if event.data is None:
                return edit(event.raw)
            text = edit(event.data.encode()).decode(errors="replace")
            return event.raw if text == event.data else self.event(text, event.name).raw

        return b"".join(map(edited, self.parse(body)))

    def _wrapped(self, name: str, payload: bytes) -> tuple[str, bytes]:
        return name, payload


class ChunkStream(EventStream):
    """It writes each event in a chunk."""

    def _wrapped(self, name: str, payload: bytes) -> tuple[str, bytes]:
        return "chunk", dumps({"bytes": b64encode(payload).decode()})


def _frame_length(start: bytearray) -> int | None:
    length, headers, checksum = _PRELUDE.unpack_from(start)
    fits = _PRELUDE.size + headers + _CHECKSUM_BYTES <= length <= MAX_EVENT_BYTES
    return length if fits and crc32(start[:8]) == checksum else None


def _read(frame: bytes) -> Event:
    if _sealed(frame[:-_CHECKSUM_BYTES]) == frame:
        end_of_headers = _PRELUDE.size + _PRELUDE.unpack_from(frame)[1]
        payload = frame[end_of_headers:-_CHECKSUM_BYTES]
        with suppress(LookupError, ValueError):
            headers = dict(_headers(frame[_PRELUDE.size : end_of_headers]))
            name = (headers.get(b":event-type") or headers[b":exception-type"]).decode()
            if name == "chunk":
                payload = b64decode(as_text((load_object(payload) or {})["bytes"]))
                name = as_text((load_object(payload) or {}).get("type"))
            return Event(frame, name, payload.decode(errors="replace"))
    return Event(frame, None, None)


def _headers(block: bytes) -> Iterator[tuple[bytes, bytes]]:
    while block:
        name, kind, block = block[1 : 1 + block[0]], block[1 + block[0]], block[2 + block[0] :]
        size = _VALUE_BYTES.get(kind)
        if size is None:
            size, block = int.from_bytes(block[:2], "big"), block[2:]
        yield name, block[:size]
        block = block[size:]


def _frame(kind: str, name: str, payload: bytes) -> bytes:
    fields = {f":{kind}-type": name, ":content-type": "application/json", ":message-type": kind}
    encoded = ((key.encode(), value.encode()) for key, value in fields.items())
    headers = b"".join(
        bytes([len(key)]) + key + struct.pack(">BH", _STRING, len(value)) + value
        for key, value in encoded
    )
    length = _PRELUDE.size + len(headers) + len(payload) + _CHECKSUM_BYTES
    return _sealed(_sealed(struct.pack(">II", length, len(headers))) + headers + payload)


def _sealed(data: bytes) -> bytes:
    return data + struct.pack(">I", crc32(data))
