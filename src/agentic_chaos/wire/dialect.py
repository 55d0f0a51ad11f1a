"""What a model provider's wire format can do, and the logic that all formats share.

Every method is pure, leaves its arguments alone and accepts JSON of any shape. A *message* is the
JSON of a plain reply. A stream is read by adding it up to a message, and written by taking one
apart, so each edit is written once for both.
"""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, ClassVar, Literal, NamedTuple

from agentic_chaos.wire import sse
from agentic_chaos.wire.conversation import Json, ModelReply, Stop, ToolCall, ToolSpec, Turn, Usage
from agentic_chaos.wire.cutting import cut_arguments, cut_text
from agentic_chaos.wire.history import content_text, droppable_groups, extended
from agentic_chaos.wire.http import Response, is_event_stream
from agentic_chaos.wire.service import status_kind
from agentic_chaos.wire.shapes import (
    as_int,
    as_list,
    as_object,
    as_text,
    digest,
    dumps,
    json_response,
    load_object,
    without,
)
from agentic_chaos.wire.sse import Event

SystemEdit = Literal["system_append", "system_insert", "user_insert"]

_QUOTA = re.compile(
    rb"insufficient_quota|spend_limit|credit[_ ]balance|billing_error|usage limits|PerDay"
)
_CONTEXT = re.compile(rb"context[_ ](?:length|window)|prompt is too long|input token count")


class Fragment(NamedTuple):
    """A piece of streamed text or tool arguments, which stands at `holder[field]`."""

    kind: Literal["text", "tool"]
    holder: Json
    field: str
    call: int = 0
    """Tells one tool call's fragments from another's."""


class Demands(NamedTuple):
    """What a request requires of its reply."""

    tool_choice: Literal["auto", "none", "required"] = "auto"
    tool_names: tuple[str, ...] = ()
    """If any, the only tools that may be called."""
    schema: Json | None = None
    """The JSON Schema that the text must follow; empty for any JSON object."""


class Dialect(ABC):
    name: ClassVar[str]
    path: ClassVar[re.Pattern[str]]
    """Searched in a POST's path. A group named `model` holds the model, where the path names it."""
    history_key: ClassVar[str] = "messages"
    system_keys: ClassVar[tuple[str, ...]] = ()
    text_part: ClassVar[str] = "text"
    opens_with_user: ClassVar[bool] = False
    usage_key: ClassVar[str] = "usage"
    usage_optional: ClassVar[bool] = True
    block_key: ClassVar[str] = ""
    """The field of an event that numbers its block, where a stream is made of blocks."""
    opening_events: ClassVar[tuple[str, ...]] = ()

    # Requests

    @abstractmethod
    def plausible(self, body: bytes) -> bool:
        """Tells this dialect from an unrelated API on the same path, without parsing."""

    def streamed(self, url: str, body: Json) -> bool:
        return body.get("stream") is True

    def history(self, body: Json) -> list[Any]:
        return as_list(body.get(self.history_key))

    def turns(self, body: Json) -> list[Turn]:
        """The conversation, system prompt first. Reasoning is left out."""
        system = "".join(self._system_text(body.get(key)) for key in self.system_keys)
        return [Turn("system", system)] * bool(system) + self._entry_turns(body)

    def settings(self, body: Json) -> Json:
        """The body without its history and system prompt."""
        return without(body, self.history_key, *self.system_keys)

    @abstractmethod
    def tools(self, body: Json) -> list[ToolSpec]:
        """The function tools on offer."""

    @abstractmethod
    def demands(self, body: Json) -> Demands: ...

    def may_call_tools(self, body: Json) -> bool:
        return bool(self.tools(body)) and self.demands(body).tool_choice != "none"

    def hosted_writes(self, body: Json) -> bool:
        """Whether the provider itself may call tools that write. Such a body mentions `"mcp`."""
        return False

    @abstractmethod
    def history_error(self, body: Json) -> str | None:
        """Why the provider would reject this history, in its words. None when in doubt."""

    # Editing histories

    def droppable(self, body: Json) -> list[list[int]]:
        """Groups of positions in `history(body)`, oldest first, of which any may be dropped."""
        return droppable_groups(self._entry_turns(body), opens_with_user=self.opens_with_user)

    def drop(self, body: Json, groups: Iterable[Iterable[int]]) -> Json:
        gone = {position for group in groups for position in group}
        kept = [entry for position, entry in enumerate(self.history(body)) if position not in gone]
        return {**body, self.history_key: kept}

    def add_system_text(self, body: Json, text: str) -> tuple[Json, SystemEdit]:
        """The body with `text` after its system prompt, and how it got there."""
        for key in self.system_keys:
            if body.get(key):
                return {**body, key: self._extend_system(body[key], text)}, "system_append"
        for position, turn in enumerate(self._entry_turns(body)):
            if turn.role == "system" and "role" in self.history(body)[position]:
                return self._extend_at(body, position, text), "system_append"
        return self._insert_system(body, text)

    def add_user_text(self, body: Json, text: str) -> Json:
        """The body with `text` after its latest user turn, or in a new one."""
        history = self.history(body)
        for position, turn in reversed(list(enumerate(self._entry_turns(body)))):
            if turn.role == "user" and isinstance(history[position], dict):
                return self._extend_at(body, position, text)
        return {**body, self.history_key: [*history, self._extend({"role": "user"}, text)]}

    # Replies

    def message(self, response: Response) -> Json | None:
        """The plain form of a reply, streamed or not. None if it is not a model's reply."""
        if response.status != 200:
            return None
        if is_event_stream(response.headers):
            payloads = filter(None, map(payload_of, sse.parse(response.body)))
            message = self._assemble(list(payloads))
        else:
            message = load_object(response.body) or {}
        return message if self._is_reply(message) else None

    def read(self, response: Response) -> ModelReply | None:
        message = self.message(response)
        return None if message is None else self._reply(message)

    def write(self, reply: ModelReply, call_body: Json, *, model: str, streamed: bool) -> Response:
        """A reply to `call_body` from nothing. Its ids derive from the two."""
        message = self._blank(call_body, model, digest([call_body, reply], 24))
        self._say(message, reply, call_body if streamed else None)
        if not streamed:
            return json_response(200, self._plain(message))
        headers = [("content-type", "text/event-stream; charset=utf-8")]
        return Response(200, headers, sse.join(self._stream(message)))

    def rewrite(self, response: Response, reply: ModelReply) -> Response:
        """`response`, made to say `reply` with all else kept. Unchanged if it is not a reply.

        Arguments that do not parse arrive as the provider would give them: as they are where they
        travel as text, without the unfinished field in a plain Anthropic reply, and from Gemini as
        a malformed call.
        """
        message = self.message(response)
        if message is None or self._reply(message) == reply:
            return response
        self._say(message, reply, None)
        if is_event_stream(response.headers):
            return response._replace(body=sse.join(self._stream(message)))
        return response._replace(body=dumps(self._plain(message)))

    def drop_usage(self, response: Response) -> Response | None:
        """None if the reply has no usage, or must have it."""
        if is_event_stream(response.headers):
            events = sse.parse(response.body)
            body = sse.join(filter(None, map(self.event_without_usage, events)))
            return None if body == response.body else response._replace(body=body)
        message = self.message(response)
        if not (message and self.usage_optional and message.get(self.usage_key)):
            return None
        return response._replace(body=dumps(without(message, self.usage_key)))

    # Errors

    @abstractmethod
    def error(
        self, kind: str, *, message: str | None = None, retry_after: float | None = None
    ) -> Response:
        """The provider's own reply for a `service.ErrorKind`."""

    def error_kind(self, response: Response) -> str | None:
        status, body = response.status, response.body
        if status in (400, 429) and _QUOTA.search(body):
            return "quota"
        if status == 400 and _CONTEXT.search(body):
            return "context"
        if status == 400 and b"API_KEY_INVALID" in body:
            return "auth"
        if status == 503 and b"overloaded" in body:
            return "overloaded"
        return status_kind(status)

    # Editing streams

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
            if event.name not in self.opening_events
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
        whole = "".join(as_text(piece.holder[piece.field]) for _, piece in found)
        left = len(cut_arguments(whole) if calls else cut_text(whole))
        while len(found) > 1 and left > (
            size := len(as_text(found[0][1].holder[found[0][1].field]))
        ):
            left -= size
            del found[0]
        position, last = found[0]
        if isinstance(last.holder[last.field], str):
            last.holder[last.field] = last.holder[last.field][:left]
        self._unfinish(payloads[position])
        return [*events[:position], sse.event(payloads[position], events[position].name)]

    def stream_error(self, events: Sequence[Event]) -> Event:
        """The error event with which the provider would break off after `events`."""
        return sse.event(self.error("overloaded").body.decode())

    def empty_chunk(self, event: Event) -> Event | None:
        """A legal chunk like `event` with no choices. None where there is no such thing."""
        return None

    def event_without_usage(self, event: Event) -> Event | None:
        """The same event if it has no usage to lose, and None if it held nothing else."""
        payload = payload_of(event)
        if not (self.usage_optional and payload.get(self.usage_key)):
            return event
        if payload.get("choices") == []:
            return None
        return sse.event(without(payload, self.usage_key), event.name)

    # What each dialect supplies, or may refine

    @abstractmethod
    def _turn(self, entry: Json) -> Turn:
        """One entry of the history. Its role is "tool" if it holds any result."""

    @abstractmethod
    def _is_reply(self, message: Json) -> bool: ...

    @abstractmethod
    def _reply(self, message: Json) -> ModelReply: ...

    @abstractmethod
    def _blank(self, call_body: Json, model: str, token: str) -> Json:
        """A message that says nothing and has not stopped."""

    @abstractmethod
    def _set_text(self, message: Json, text: str) -> None: ...

    @abstractmethod
    def _set_calls(self, message: Json, calls: Sequence[ToolCall]) -> None: ...

    @abstractmethod
    def _set_stop(self, message: Json, stop: Stop | None, calls: Sequence[ToolCall]) -> None: ...

    @abstractmethod
    def _usage(self, usage: Usage) -> Json: ...

    @abstractmethod
    def _assemble(self, payloads: list[Json]) -> Json:
        """The message that a stream's events add up to, as far as they go."""

    @abstractmethod
    def _stream(self, message: Json) -> Iterator[Event]: ...

    @abstractmethod
    def _fragments(self, payload: Json) -> Iterator[Fragment]: ...

    def _plain(self, message: Json) -> Json:
        return message

    def _streams_usage(self, call_body: Json) -> bool:
        return True

    def _unfinish(self, payload: Json) -> None:
        """Remove any sign, from an event that carries content, that it is the last."""
        return

    def _system_text(self, system: Any) -> str:
        return content_text(system)

    def _extend_system(self, system: Any, text: str) -> Any:
        return extended(system, text, self.text_part)

    def _insert_system(self, body: Json, text: str) -> tuple[Json, SystemEdit]:
        return {**body, self.system_keys[0]: text}, "system_insert"

    def _extend(self, entry: Json, text: str) -> Json:
        return {**entry, "content": extended(entry.get("content"), text, self.text_part)}

    # Shared steps

    def _entry_turns(self, body: Json) -> list[Turn]:
        return [self._turn(as_object(entry)) for entry in self.history(body)]

    def _extend_at(self, body: Json, position: int, text: str) -> Json:
        history = list(self.history(body))
        history[position] = self._extend(history[position], text)
        return {**body, self.history_key: history}

    def _pieces(self, payload: Json) -> Iterator[Fragment]:
        return (piece for piece in self._fragments(payload) if piece.holder.get(piece.field))

    def _say(self, message: Json, reply: ModelReply, stream_request: Json | None) -> None:
        """Touch only what differs, so that citations and unusual stop reasons survive."""
        old = self._reply(message)
        if reply.text != old.text:
            self._set_text(message, reply.text)
        if reply.tool_calls != old.tool_calls:
            self._set_calls(message, reply.tool_calls)
        if reply.stop != old.stop or reply.tool_calls != old.tool_calls:
            self._set_stop(message, reply.stop, reply.tool_calls)
        if reply.usage is None:
            if self.usage_optional:
                message.pop(self.usage_key, None)
        elif reply.usage != old.usage and (
            stream_request is None or self._streams_usage(stream_request)
        ):
            message[self.usage_key] = as_object(message.get(self.usage_key)) | self._usage(
                reply.usage
            )


def payload_of(event: Event) -> Json:
    return load_object(event.data or "") or {}
