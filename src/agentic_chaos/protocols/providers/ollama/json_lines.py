"""A stream of one JSON object to a line."""

from agentic_chaos.protocols.framing import Framing, Parser
from agentic_chaos.protocols.json_data import Json, dumps
from agentic_chaos.protocols.sse import MAX_EVENT_BYTES, Event


class _LineParser:
    def __init__(self) -> None:
        self._pending = bytearray()

    def feed(self, chunk: bytes) -> list[Event]:
        *ended, rest = chunk.split(b"\n")
        events = []
        for line in ended:
            self._pending += line + b"\n"
            events += self.end()
        self._pending += rest
        return events + self.end() if len(self._pending) > MAX_EVENT_BYTES else events

    def end(self) -> list[Event]:
        line, self._pending = bytes(self._pending), bytearray()
        return [Event(line, None, line.strip().decode(errors="replace") or None)] if line else []


class JsonLines(Framing):
    content_type = "application/x-ndjson"

    def parser(self) -> Parser:
        return _LineParser()

    def event(self, data: str | Json, name: str | None = None) -> Event:
        line = data.encode(errors="backslashreplace") if isinstance(data, str) else dumps(data)
        return Event(line + b"\n", None, line.decode())
