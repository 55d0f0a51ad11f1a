"""What Ollama's two endpoints share. Each line of a stream has the form of a plain reply."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from itertools import chain, repeat
from typing import ClassVar

from agentic_chaos.protocols import json_data
from agentic_chaos.protocols.http import Request, Response
from agentic_chaos.protocols.json_data import Json, as_int, as_object, as_text, objects, without
from agentic_chaos.protocols.providers.conversation import (
    ModelReply,
    Stop,
    ToolCall,
    ToolSpec,
    Usage,
)
from agentic_chaos.protocols.providers.cutting import pieces
from agentic_chaos.protocols.providers.dialect import Dialect, Fragment
from agentic_chaos.protocols.providers.history import content_text
from agentic_chaos.protocols.providers.ollama.json_lines import JsonLines
from agentic_chaos.protocols.providers.openai_common import function_tools
from agentic_chaos.protocols.providers.request_format import Demands, Violation
from agentic_chaos.protocols.sse import Event

_CREATED = "2026-01-01T00:00:00Z"
_COUNTS = ("prompt_eval_count", "eval_count")
_ERRORS = {
    "rate_limit": (429, "too many concurrent requests"),
    "quota": (429, "you have reached your weekly usage limit"),
    "overloaded": (503, "server busy, please try again.  maximum pending requests exceeded"),
    "server_error": (500, "model runner has unexpectedly stopped"),
    "auth": (401, "unauthorized"),
    "forbidden": (403, "forbidden"),
    "model_not_found": (404, "model not found"),
    "context": (400, "the input length exceeds the context length"),
    "bad_request": (400, "invalid request"),
    "bad_gateway": (502, "bad gateway"),
    "unavailable": (503, "service unavailable"),
    "timeout": (504, "request timed out"),
}


class Ollama(Dialect):
    provider = "ollama"
    framing = JsonLines()
    tuning_fields = ("options", "keep_alive")
    marks_refusals = False
    marks_filters = False
    sends_retry_after = False
    error_signs = (("quota", (429,), rb"usage limit"), ("overloaded", (503,), rb"server busy"))
    text_field: ClassVar[str]

    def streamed(self, request: Request, body: Json) -> bool:
        return body.get("stream") is not False

    def tools(self, body: Json) -> list[ToolSpec]:
        return function_tools(body)

    def demands(self, body: Json) -> Demands:
        return Demands(schema=as_object(body["format"]) if body.get("format") else None)

    def violations(self, body: Json) -> Iterator[Violation]:
        """The server checks nothing."""
        yield from ()

    def arguments_can_break(self, streamed: bool) -> bool:
        return False

    def error(
        self, kind: str, *, message: str | None = None, retry_after: float | None = None
    ) -> Response:
        status, wording = _ERRORS[kind]
        return json_data.json_response(status, {"error": message or wording})

    @abstractmethod
    def _said(self, message: Json) -> Json:
        """The object in a message, or in a line of a stream, that holds what the model says."""

    @abstractmethod
    def _saying(self, message: Json, said: Json) -> Json:
        """A copy of `message` in which the model says only that."""

    def _is_reply(self, message: Json) -> bool:
        return isinstance(self._said(message).get(self.text_field), str)

    def _reply(self, message: Json) -> ModelReply:
        said = self._said(message)
        stop: Stop = "length" if message.get("done_reason") == "length" else "stop"
        counts = Usage(*(as_int(message.get(name)) for name in _COUNTS))
        return ModelReply(
            said[self.text_field],
            calls_in(said),
            stop if message.get("done") else None,
            counts if any(counts) else None,
        )

    def _blank(self, call_body: Json, model: str, token: str) -> Json:
        return self._saying({"model": model, "created_at": _CREATED, "done": False}, {})

    def _set_text(self, message: Json, text: str) -> None:
        self._said(message)[self.text_field] = text

    def _set_calls(self, message: Json, calls: Sequence[ToolCall]) -> None:
        said = self._said(message)
        earlier = objects(said.pop("tool_calls", None))
        with_ids = not earlier or any("id" in each for each in earlier)
        for index, (call, old) in enumerate(zip(calls, chain(earlier, repeat({})), strict=False)):
            if (arguments := json_data.load_object(call.arguments)) is not None:
                function = {"index": index, "name": call.name, "arguments": arguments}
                named = {"id": call.id} if with_ids and call.id != call.name else {}
                entry = without(old, "id") | named | {"function": function}
                said.setdefault("tool_calls", []).append(entry)

    def _set_stop(self, message: Json, stop: Stop | None, calls: Sequence[ToolCall]) -> None:
        self._unfinish(message)
        if stop:
            message |= {"done": True, "done_reason": "length" if stop == "length" else "stop"}

    def _usage(self, usage: Usage) -> Json:
        return dict(zip(_COUNTS, usage, strict=False))

    def _set_usage(self, message: Json, usage: Usage) -> None:
        message |= self._usage(usage)

    def _remove_usage(self, message: Json) -> bool:
        removed = [message.pop(name, None) for name in _COUNTS]
        return any(removed)

    def _assemble(self, payloads: list[Json]) -> Json:
        message: Json = {}
        whole: Json = {}
        for payload in filter(self._is_reply, payloads):
            message |= payload
            said = self._said(payload)
            for field in {self.text_field, "thinking"} & said.keys():
                json_data.append_text(whole, field, said[field])
            if calls := objects(said.get("tool_calls")):
                whole.setdefault("tool_calls", []).extend(calls)
        return message and self._saying(message, whole)

    def _stream(self, message: Json) -> Iterator[Event]:
        said = self._said(message)
        going = {name: message.get(name) for name in ("model", "created_at")} | {"done": False}
        parts: list[Json] = [
            {field: piece}
            for field in ("thinking", self.text_field)
            for piece in pieces(as_text(said.get(field)))
        ]
        parts += [{"tool_calls": [call]} for call in objects(said.get("tool_calls"))]
        yield from (self.framing.event(self._saying(going, part)) for part in parts)
        if message.get("done"):
            yield self.framing.event(self._saying(message, {}))

    def _fragments(self, payload: Json) -> Iterator[Fragment]:
        yield Fragment("tool", self._said(payload), "tool_calls")
        yield Fragment("text", self._said(payload), self.text_field)

    def _unfinish(self, payload: Json) -> None:
        payload["done"] = False
        payload.pop("done_reason", None)


def text_of(entry: Json) -> str:
    images = [{"type": "image", "data": each} for each in json_data.as_list(entry.get("images"))]
    return content_text([content_text(entry.get("content")), *images])


def calls_in(said: Json) -> tuple[ToolCall, ...]:
    """A call that has no id goes by its name."""

    def read(call: Json) -> ToolCall:
        function = as_object(call.get("function"))
        name, arguments = as_text(function.get("name")), function.get("arguments") or {}
        return ToolCall(as_text(call.get("id")) or name, name, json_data.spell(arguments))

    return tuple(map(read, objects(said.get("tool_calls"))))
