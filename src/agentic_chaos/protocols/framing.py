"""How a stream of bytes divides into events. A dialect may bring a framing of its own."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from typing import ClassVar, Protocol

from agentic_chaos.protocols import sse
from agentic_chaos.protocols.http import Headers, header
from agentic_chaos.protocols.json_data import Json
from agentic_chaos.protocols.sse import Event


class Parser(Protocol):
    """The events' raw bytes add up to the input, however it was split or damaged."""

    def feed(self, chunk: bytes) -> list[Event]: ...

    def end(self) -> list[Event]: ...


class Framing(ABC):
    content_type: ClassVar[str]

    @abstractmethod
    def parser(self) -> Parser: ...

    @abstractmethod
    def event(self, data: str | Json, name: str | None = None) -> Event: ...

    def recognises(self, headers: Headers) -> bool:
        """Whether a reply with these headers is a stream in this framing."""
        given = (header(headers, "content-type") or "").lower()
        return given.startswith(self.content_type.partition(";")[0])

    def parse(self, stream: bytes) -> list[Event]:
        parser = self.parser()
        return parser.feed(stream) + parser.end()

    def join(self, events: Iterable[Event]) -> bytes:
        return sse.join(events)

    def readable(self, body: bytes) -> bytes:
        """A reply's body, streamed or not, in a form that can be searched as text."""
        return body

    def edit_text(self, body: bytes, edit: Callable[[bytes], bytes]) -> bytes:
        """A reply's body, streamed or not, with its text edited and its framing still sound."""
        return edit(body)


class _ServerSentEvents(Framing):
    content_type = "text/event-stream; charset=utf-8"

    def parser(self) -> Parser:
        return sse.Parser()

    def event(self, data: str | Json, name: str | None = None) -> Event:
        return sse.event(data, name)


SSE = _ServerSentEvents()
