"""Reading, writing and editing a whole model reply, whatever its dialect.

A *message* is the JSON of a plain reply. A stream is read by adding it up to a message, and written
by taking one apart, so each edit is written once for both.
"""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import ClassVar

from agentic_chaos.protocols import json_data
from agentic_chaos.protocols.framing import SSE, Framing
from agentic_chaos.protocols.http import Response
from agentic_chaos.protocols.json_data import Json, as_object, dumps, load_object
from agentic_chaos.protocols.providers.conversation import (
    REFUSAL,
    ModelReply,
    Stop,
    ToolCall,
    Usage,
)
from agentic_chaos.protocols.sse import Event

# A call that runs in the background is answered at once, with a receipt that has such a status.
_PENDING = ("queued", "in_progress")


class ReplyFormat(ABC):
    framing: ClassVar[Framing] = SSE
    call_prefix: ClassVar[str] = "call"
    usage_key: ClassVar[str] = "usage"
    usage_optional: ClassVar[bool] = True
    event_message_key: ClassVar[str] = ""
    """The field in which some events hold a whole message."""
    arguments_are_text: ClassVar[bool] = False
    """Whether arguments always travel as text, so that they can be encoded twice."""
    accepts_shared_ids: ClassVar[bool] = False
    """Whether two calls can have one id, in a reply and in the history that repeats it."""
    has_tool_stop: ClassVar[bool] = False
    """Whether a reply that calls tools has a finish reason of its own."""
    marks_refusals: ClassVar[bool] = True
    """Whether a client can tell a refusal from an answer."""
    marks_filters: ClassVar[bool] = True
    """Whether it has a finish reason for a content filter."""

    def arguments_can_break(self, streamed: bool) -> bool:
        """Whether a reply has any way to show arguments that do not parse."""
        return True

    def message(self, response: Response) -> Json | None:
        """The plain form of a reply, streamed or not. None if it is not a model's reply."""
        if response.status != 200:
            return None
        if self.framing.recognises(response.headers):
            payloads = filter(None, map(payload_of, self.framing.parse(response.body)))
            message = self._assemble(list(payloads))
        else:
            message = load_object(response.body) or {}
            if message.get("status") in _PENDING:
                return None
        return message if self._is_reply(message) else None

    def read(self, response: Response) -> ModelReply | None:
        message = self.message(response)
        return None if message is None else self._reply(message)

    def write(self, reply: ModelReply, call_body: Json, *, model: str, streamed: bool) -> Response:
        """A reply to `call_body` from nothing. Its ids derive from the two."""
        message = self._blank(call_body, model, json_data.digest([call_body, reply], 24))
        self._say(message, reply, call_body if streamed else None)
        if not streamed:
            return json_data.json_response(200, self._plain(message))
        headers = [("content-type", self.framing.content_type)]
        return Response(200, headers, self.framing.join(self._stream(message)))

    def call_id(self, name: str, seed: object) -> str:
        """An id for a new call of the tool `name`."""
        return f"{self.call_prefix}_{json_data.digest(seed, 24)}"

    def rewrite(self, response: Response, reply: ModelReply, *, seed: object = None) -> Response:
        """`response`, made to say `reply` with all else kept. Unchanged if it is not a reply.

        With a `seed` it is a new reply, whose own ids derive from that.

        Arguments that do not parse arrive as the provider would give them: as they are where they
        travel as text, and elsewhere without the unfinished field, or without the call.
        """
        message = self.message(response)
        if message is None or (seed is None and self._reply(message) == reply):
            return response
        self._say(message, reply, None)
        if seed is not None:
            self._renew_ids(message, json_data.digest(seed, 24))
        return self._holding(response, message)

    def with_plain_stop(self, response: Response) -> Response | None:
        """Its tool calls under the ordinary finish reason. None if that changes nothing."""
        message = self.message(response) if self.has_tool_stop else None
        reply = message and self._reply(message)
        if not (message and reply and reply.tool_calls and reply.stop == "stop"):
            return None
        before = dumps(message)
        self._set_stop(message, "stop", ())
        return None if dumps(message) == before else self._holding(response, message)

    def drop_usage(self, response: Response) -> Response | None:
        """None if the reply has no usage, or must have it."""
        if self.framing.recognises(response.headers):
            events = self.framing.parse(response.body)
            body = self.framing.join(filter(None, map(self.event_without_usage, events)))
            return None if body == response.body else response._replace(body=body)
        message = self.message(response)
        if not (message and self.usage_optional and self._remove_usage(message)):
            return None
        return response._replace(body=dumps(message))

    def event_without_usage(self, event: Event) -> Event | None:
        """The same event if it has no usage to lose, and None if it held nothing else."""
        payload = payload_of(event)
        holder = as_object(payload.get(self.event_message_key)) or payload
        if not (self.usage_optional and self._remove_usage(holder)):
            return event
        if payload.get("choices") == []:
            return None
        return self.framing.event(payload, event.name)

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

    def _holding(self, response: Response, message: Json) -> Response:
        """`response` with `message` for its body, streamed if it was."""
        if self.framing.recognises(response.headers):
            return response._replace(body=self.framing.join(self._stream(message)))
        return response._replace(body=dumps(self._plain(message)))

    def _set_refusal(self, message: Json, words: str) -> None:
        """Put the words of a refusal where the provider shows them. Empty words remove them."""
        self._set_text(message, words)

    def _renew_ids(self, message: Json, token: str) -> None:
        prefix = re.match(r"[a-z]*[-_]|", json_data.as_text(message.get("id")))
        if "id" in message:
            message["id"] = f"{prefix and prefix[0]}{token}"

    def _set_usage(self, message: Json, usage: Usage) -> None:
        message[self.usage_key] = as_object(message.get(self.usage_key)) | self._usage(usage)

    def _remove_usage(self, message: Json) -> bool:
        """False if it had none."""
        return bool(message.pop(self.usage_key, None))

    def _plain(self, message: Json) -> Json:
        return message

    def streams_usage(self, call_body: Json) -> bool:
        return True

    def _say(self, message: Json, reply: ModelReply, stream_request: Json | None) -> None:
        """Touch only what differs, so that citations and unusual stop reasons survive."""
        old = self._reply(message)
        if old.stop == "refusal":
            self._set_refusal(message, "")
            old = old._replace(text="", stop=None)
        text, calls = ("", ()) if reply.stop == "refusal" else (reply.text, reply.tool_calls)
        if text != old.text:
            self._set_text(message, text)
        if calls != old.tool_calls:
            self._set_calls(message, calls)
        if reply.stop != old.stop or calls != old.tool_calls:
            self._set_stop(message, reply.stop, calls)
        if reply.stop == "refusal":
            self._set_refusal(message, reply.text or REFUSAL)
        counted = stream_request is None or self.streams_usage(stream_request)
        if reply.usage is None and self.usage_optional:
            self._remove_usage(message)
        elif reply.usage and reply.usage != old.usage and counted:
            self._set_usage(message, reply.usage)


def payload_of(event: Event) -> Json:
    return load_object(event.data or "") or {}
