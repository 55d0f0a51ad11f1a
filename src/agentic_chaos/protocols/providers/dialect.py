"""A model provider's wire format: its requests, its replies, its errors and its streams.

Every method is pure, leaves its arguments alone and accepts JSON of any shape. A new provider is
one subclass, listed in `dialects`.
"""

import re
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from typing import ClassVar, Literal, NamedTuple

from agentic_chaos.protocols.http import Headers, Response
from agentic_chaos.protocols.json_data import Json, as_int, as_text, without
from agentic_chaos.protocols.providers.conversation import ModelReply
from agentic_chaos.protocols.providers.cutting import cut_arguments, cut_text
from agentic_chaos.protocols.providers.reply_format import ReplyFormat, payload_of
from agentic_chaos.protocols.providers.request_format import RequestFormat
from agentic_chaos.protocols.service import status_kind
from agentic_chaos.protocols.sse import Event

_QUOTA = rb"insufficient_quota|spend_limit|credit[_ ]balance|billing_error|usage limits|PerDay"

ErrorSign = tuple[str, tuple[int, ...], bytes]
"""A kind of error, the statuses that it comes under, and a pattern that its body holds."""

_ERROR_SIGNS: tuple[ErrorSign, ...] = (
    ("quota", (400, 429), _QUOTA),
    ("context", (400,), rb"context[_ ](?:length|window)|prompt is too long|input token count"),
    ("auth", (400,), rb"API_KEY_INVALID"),
    ("model_not_found", (404,), rb"model"),
    ("overloaded", (503,), rb"overloaded"),
)


class Fragment(NamedTuple):
    """A piece of streamed text or tool arguments, which stands at `holder[field]`."""

    kind: Literal["text", "tool"]
    holder: Json
    field: str
    call: int | str = 0
    """Tells one tool call's fragments from another's."""


class Dialect(RequestFormat, ReplyFormat):
    name: ClassVar[str]
    provider: ClassVar[str]
    """With `operation`, the names that OpenTelemetry's conventions give its calls."""
    operation: ClassVar[str] = "chat"
    path: ClassVar[re.Pattern[str]]
    """Searched in a POST's path. A group named `model` holds the model, where the path names it."""
    read_headers: ClassVar[tuple[str, ...]] = ()
    """The request headers that it reads, which a recording therefore keeps."""
    model_header: ClassVar[str] = ""
    error_signs: ClassVar[tuple[ErrorSign, ...]] = ()
    """Its own, beyond those that many providers share."""
    sends_retry_after: ClassVar[bool] = True
    """Whether its errors have a `Retry-After` header that its clients can read."""
    block_key: ClassVar[str] = ""
    """The field of an event that numbers its block, where a stream is made of blocks."""
    opening_events: ClassVar[tuple[str, ...]] = ()
    """The names, or else the types, of the events that come before any block."""
    choices_key: ClassVar[str] = ""
    """The field that lists a reply's alternatives, where it has them."""
    numbers_calls: ClassVar[bool] = False
    """Whether streamed tool calls have an index that some servers leave out."""

    @property
    def has_empty_chunks(self) -> bool:
        return bool(self.choices_key)

    def variant(self, headers: Headers, body: bytes) -> "Dialect":
        """The form of this dialect that a request asks for, where it has several."""
        return self

    def unknown_turn(self, body: Json) -> Response:
        """The error for a request that names a turn which the provider has not stored."""
        message = f"No earlier turn has the id '{self.previous_id(body)}'."
        return self.error("bad_request", message=message)

    @abstractmethod
    def error(
        self, kind: str, *, message: str | None = None, retry_after: float | None = None
    ) -> Response:
        """The provider's own reply for a kind in `service.SERVICE_ERRORS`."""

    def error_kind(self, response: Response) -> str | None:
        for kind, statuses, pattern in (*self.error_signs, *_ERROR_SIGNS):
            if response.status in statuses and re.search(pattern, response.body):
                return kind
        return status_kind(response.status)

    def content_of(self, event: Event) -> Literal["text", "tool"] | None:
        """What the event delivers a piece of. Later copies of the whole do not count."""
        return next((piece.kind for piece in self._pieces(payload_of(event))), None)

    def opens_tool_call(self, event: Event) -> bool:
        """True for the first event of a tool call, and for no event before it."""
        return self.content_of(event) == "tool"

    def rewrite_rest(
        self, passed: Sequence[Event], held: Sequence[Event], reply: ModelReply
    ) -> list[Event]:
        """What to send in place of `held` so that the stream says `reply`, its text unchanged.

        The client already has `passed`. `held` runs from the first tool call's opening to the end.
        """
        # Blocks are numbered from the start and repeated at the end; other streams just go on.
        events = [*passed, *held] if self.block_key else held
        message = self._assemble([payload_of(event) for event in events])
        if not (held and self._is_reply(message)):
            return list(held)
        self._say(message, reply._replace(text=self._reply(message).text), None)
        first = as_int(payload_of(held[0]).get(self.block_key))
        return [
            event
            for event in self._stream(message)
            if (event.name or payload_of(event).get("type")) not in self.opening_events
            and payload_of(event).get(self.block_key, first) >= first
        ]

    def cut(self, events: Sequence[Event]) -> list[Event] | None:
        """The start of a whole stream, up to the middle of its last tool call, else of its text."""
        payloads = [payload_of(event) for event in events]
        found = [(i, piece) for i, each in enumerate(payloads) for piece in self._pieces(each)]
        if not found:
            return None
        calls = [piece for _, piece in found if piece.kind == "tool"]
        if calls:
            found = [(i, p) for i, p in found if p.kind == "tool" and p.call == calls[-1].call]
        texts = [as_text(piece.holder[piece.field]) for _, piece in found]
        left, kept = (cut_arguments if calls else cut_text)("".join(texts)), list(events)
        for (position, piece), text in zip(found, texts, strict=True):
            is_last = len(left) <= len(text) or piece is found[-1][1]
            said, left = (left, "") if is_last else (left[: len(text)], left[len(text) :])
            if isinstance(piece.holder[piece.field], str):
                piece.holder[piece.field] = said
            if is_last:
                self._unfinish(payloads[position])
            if is_last or said != text:
                kept[position] = self.framing.event(payloads[position], events[position].name)
            if is_last:
                break
        return kept[: position + 1]

    def stream_error(self, events: Sequence[Event]) -> Event:
        """The error event with which the provider would break off after `events`."""
        return self.framing.event(self.error("overloaded").body.decode())

    def heartbeat(self) -> bytes | None:
        """A comment or ping that keeps a stream open. None where clients take no such thing."""
        return None

    def without_call_index(self, response: Response) -> Response | None:
        """The stream with no index on its tool calls. None unless it has `numbers_calls`."""
        return None

    def empty_chunk(self, event: Event) -> Event | None:
        """A legal chunk like `event` with no choices. None where there is no such thing."""
        payload = payload_of(event)
        if not (self.has_empty_chunks and self.choices_key in payload):
            return None
        return self.framing.event(without(payload, self.usage_key) | {self.choices_key: []})

    @abstractmethod
    def _fragments(self, payload: Json) -> Iterator[Fragment]: ...

    def _unfinish(self, payload: Json) -> None:
        """Remove any sign, from an event that carries content, that it is the last."""
        return

    def _pieces(self, payload: Json) -> Iterator[Fragment]:
        return (piece for piece in self._fragments(payload) if piece.holder.get(piece.field))
