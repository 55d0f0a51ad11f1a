"""How a stream of bytes divides into events."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from agentic_chaos.protocols import sse
from agentic_chaos.protocols.http import Headers, is_event_stream


class Framing(NamedTuple):
    content_type: str
    recognises: Callable[[Headers], bool]
    """Whether a reply with these headers is a stream in this framing."""
    parser: Callable[[], sse.Parser]
    parse: Callable[[bytes], list[sse.Event]]
    join: Callable[[Iterable[sse.Event]], bytes]


SSE = Framing("text/event-stream; charset=utf-8", is_event_stream, sse.Parser, sse.parse, sse.join)
