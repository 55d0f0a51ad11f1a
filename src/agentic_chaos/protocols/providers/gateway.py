"""Vercel's AI Gateway, which the `ai` package calls when it is given a model's name as a string.

The wire carries the package's own types, from `@ai-sdk/provider`. Headers name the model, ask for
a stream, and give the version of those types: 2 for `ai` 5, and one more with each major release.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import chain, repeat

from agentic_chaos.protocols import json_data, sse
from agentic_chaos.protocols.http import Headers, Request, Response, header
from agentic_chaos.protocols.json_data import Json, as_int, as_object, as_text, objects, without
from agentic_chaos.protocols.providers import conversation
from agentic_chaos.protocols.providers.conversation import ModelReply, Stop, ToolCall, Turn, Usage
from agentic_chaos.protocols.providers.cutting import pieces
from agentic_chaos.protocols.providers.dialect import Dialect, Fragment
from agentic_chaos.protocols.providers.history import content_text, unpaired
from agentic_chaos.protocols.providers.reply_format import payload_of
from agentic_chaos.protocols.providers.request_format import Demands, Violation
from agentic_chaos.protocols.service import retry_headers
from agentic_chaos.protocols.sse import Event

_STREAMING = "ai-language-model-streaming"
_VERSION = "ai-language-model-specification-version"
_STOPS: dict[str, Stop | None] = {
    "": None,
    "error": None,
    "length": "length",
    "content-filter": "filter",
}
_REASONS = {"stop": "stop", "length": "length", "filter": "content-filter"}
_STREAMED_PARTS = ("text", "reasoning")
_INTERNAL, _INVALID = "internal_server_error", "invalid_request_error"
_ERRORS = {
    "rate_limit": (429, "rate_limit_exceeded", "Rate limit exceeded."),
    "quota": (402, "insufficient_funds", "Insufficient funds. Please add credits to your account."),
    "overloaded": (503, _INTERNAL, "The provider is overloaded. Please try again later."),
    "server_error": (500, _INTERNAL, "Internal server error."),
    "auth": (401, "authentication_error", "Authentication failed."),
    "forbidden": (403, "forbidden", "Your team does not have access to this model."),
    "model_not_found": (404, "model_not_found", "The model was not found."),
    "context": (400, _INVALID, "Your input exceeds the context window of this model."),
    "bad_request": (400, _INVALID, "The request is invalid."),
    "bad_gateway": (502, _INTERNAL, "Bad gateway."),
    "unavailable": (503, _INTERNAL, "The service is temporarily unavailable."),
    "timeout": (504, _INTERNAL, "Request timed out."),
}


class Gateway(Dialect):
    name = "gateway"
    provider = "vercel"
    path = re.compile(r"/language-model$")
    model_header = "ai-language-model-id"
    read_headers = (model_header, _STREAMING, _VERSION)
    history_key = "prompt"
    tuning_fields = ("headers",)
    usage_optional = False
    arguments_are_text = True
    has_tool_stop = True
    opening_events = ("stream-start",)

    def plausible(self, body: bytes) -> bool:
        return b'"prompt"' in body and b'"role"' in body

    def variant(self, headers: Headers, body: bytes) -> Dialect:
        return _VERSION_2 if header(headers, _VERSION) == "2" else self

    def streamed(self, request: Request, body: Json) -> bool:
        return header(request.headers, _STREAMING) == "true"

    def tools(self, body: Json) -> list[conversation.ToolSpec]:
        return [
            conversation.ToolSpec(as_text(tool.get("name")), as_object(tool.get("inputSchema")))
            for tool in objects(body.get("tools"))
            if tool.get("type") == "function"
        ]

    def demands(self, body: Json) -> Demands:
        wanted, choice = as_object(body.get("responseFormat")), as_object(body.get("toolChoice"))
        schema = as_object(wanted.get("schema")) if wanted.get("type") == "json" else None
        if choice.get("type") in ("required", "tool"):
            names = filter(None, [as_text(choice.get("toolName"))])
            return Demands("required", tuple(names), schema)
        return Demands("none" if choice.get("type") == "none" else "auto", (), schema)

    def hosted_writes(self, body: Json) -> bool:
        options = map(as_object, as_object(body.get("providerOptions")).values())
        tools = (as_text(tool.get("id")) for tool in objects(body.get("tools")))
        return any(each.get("mcpServers") for each in options) or any("mcp" in t for t in tools)

    def violations(self, body: Json) -> Iterator[Violation]:
        """The rules that hold at every provider behind the gateway."""
        for _, skipped, added in unpaired(self._entry_turns(body)):
            if added:
                yield Violation("unasked result", f"No tool call found for the result {added[0]}.")
            if skipped:
                yield Violation("unanswered call", f"No result found for tool call {skipped[0]}.")

    def error(
        self, kind: str, *, message: str | None = None, retry_after: float | None = None
    ) -> Response:
        status, family, wording = _ERRORS[kind]
        body = {"error": {"message": message or wording, "type": family}}
        return json_data.json_response(status, body, retry_headers(retry_after))

    def opens_tool_call(self, event: Event) -> bool:
        part = payload_of(event)
        opens = part.get("type") in ("tool-input-start", "tool-call")
        return opens and not part.get("providerExecuted")

    def stream_error(self, events: Sequence[Event]) -> Event:
        return sse.event({"type": "error", **json_data.loads(self.error("overloaded").body)})

    def heartbeat(self) -> bytes | None:
        return sse.COMMENT

    def _turn(self, entry: Json) -> Turn:
        role, parts = entry.get("role"), objects(entry.get("content"))
        if role == "tool":
            results = (_result(part) for part in parts if part.get("type") == "tool-result")
            return Turn("tool", results=tuple(results))
        said = [without(part, "providerOptions") for part in parts if not _is_call(part)]
        text = content_text(said or as_text(entry.get("content")))
        if role == "assistant":
            return Turn("assistant", text, _calls(parts))
        return Turn("system" if role == "system" else "user", text)

    def _extend(self, entry: Json, text: str) -> Json:
        is_system = entry.get("role") == "system"
        return super()._extend(entry if is_system else {"content": [], **entry}, text)

    def _is_reply(self, message: Json) -> bool:
        return isinstance(message.get("content"), list)

    def _reply(self, message: Json) -> ModelReply:
        parts, usage = objects(message["content"]), as_object(message.get("usage"))
        text = "".join(as_text(part.get("text")) for part in filter(_is_text, parts))
        given = message.get("finishReason")
        stop = _STOPS.get(as_text(as_object(given).get("unified", given)), "stop")
        if stop == "filter" and as_object(given).get("raw") == "refusal":
            stop = "refusal"
        return ModelReply(text, _calls(parts), stop, self._counts(usage) if usage else None)

    def _counts(self, usage: Json) -> Usage:
        taken, made = as_object(usage.get("inputTokens")), as_object(usage.get("outputTokens"))
        cached = taken.get("cacheRead"), taken.get("cacheWrite")
        return Usage(*map(as_int, (taken.get("total"), made.get("total"), *cached)))

    def _usage(self, usage: Usage) -> Json:
        taken = {"total": usage.input_tokens, "noCache": usage.uncached_tokens}
        taken |= {"cacheRead": usage.cache_read_tokens, "cacheWrite": usage.cache_write_tokens}
        made = {"total": usage.output_tokens, "text": usage.output_tokens, "reasoning": 0}
        return {"inputTokens": taken, "outputTokens": made}

    def _blank(self, call_body: Json, model: str, token: str) -> Json:
        about = {"id": f"gen_{token}", "modelId": model}
        return {"content": [], "usage": self._usage(Usage(0, 0)), "warnings": [], "response": about}

    def _renew_ids(self, message: Json, token: str) -> None:
        super()._renew_ids(as_object(message.get("response")), token)

    def _set_text(self, message: Json, text: str) -> None:
        part = next(filter(_is_text, objects(message["content"])), {"type": "text"})
        parts = [part | {"text": text}] if text else []
        content = json_data.replace_among(message["content"], _is_text, parts)
        message["content"] = sorted(content, key=_is_call)

    def _set_calls(self, message: Json, calls: Sequence[ToolCall]) -> None:
        earlier = chain(filter(_is_call, objects(message["content"])), repeat({}))
        parts = [
            {**old, "type": "tool-call", "toolCallId": call_id, "toolName": name, "input": given}
            for (call_id, name, given), old in zip(calls, earlier, strict=False)
        ]
        message["content"] = json_data.replace_among(message["content"], _is_call, parts)

    def _set_stop(self, message: Json, stop: Stop | None, calls: Sequence[ToolCall]) -> None:
        reason = "tool-calls" if calls and stop == "stop" else _REASONS.get(stop or "", "")
        message["finishReason"] = stop and self._finish_reason(reason)

    def _finish_reason(self, reason: str) -> Json | str:
        """With no `reason`, that of a refusal."""
        return {"unified": reason or "content-filter", "raw": reason or "refusal"}

    def _assemble(self, payloads: list[Json]) -> Json:
        message: Json = {}
        parts: list[Json] = []
        begun: dict[tuple[str, str], Json] = {}

        def part_of(kind: str, name: object) -> Json:
            if (kind, str(name)) not in begun:
                parts.append(begun.setdefault((kind, str(name)), {"type": kind}))
            return begun[kind, str(name)]

        for payload in payloads:
            kind, fields = as_text(payload.get("type")), without(payload, "type", "id", "delta")
            family, _, stage = kind.rpartition("-")
            if family in _STREAMED_PARTS and stage in ("start", "delta", "end"):
                part = part_of(family, payload.get("id"))
                part |= fields
                json_data.append_text(part, "text", payload.get("delta"))
                if stage == "end":
                    del begun[family, str(payload.get("id"))]
            elif family == "tool-input":
                part = part_of("tool-call", payload.get("id"))
                part |= fields | {"toolCallId": payload.get("id")}
                json_data.append_text(part, "input", payload.get("delta"))
            elif kind == "tool-call":
                part_of(kind, payload.get("toolCallId")).update(payload)
                del begun[kind, str(payload.get("toolCallId"))]
            elif kind == "response-metadata":
                json_data.object_at(message, "response").update(without(payload, "type"))
            elif kind in ("stream-start", "finish"):
                message |= fields
            elif kind not in ("", "error", "raw", "ping"):
                parts.append(payload)
        return message | {"content": parts} if message or parts else {}

    def _stream(self, message: Json) -> Iterator[Event]:
        yield sse.event({"type": "stream-start", "warnings": message.get("warnings", [])})
        if about := as_object(message.get("response")):
            yield sse.event({"type": "response-metadata", **about})
        for place, part in enumerate(objects(message["content"])):
            yield from map(sse.event, _part_events(part, str(place)))
        if message.get("finishReason"):
            ending = without(message, "content", "warnings", "response")
            yield sse.event({"type": "finish", **ending})

    def _fragments(self, payload: Json) -> Iterator[Fragment]:
        if payload.get("type") == "text-delta":
            yield Fragment("text", payload, "delta")
        elif payload.get("type") == "tool-input-delta":
            yield Fragment("tool", payload, "delta", as_text(payload.get("id")))


class _Version2(Gateway):
    """Its finish reason is one word, and its token counts are flat."""

    marks_refusals = False

    def _counts(self, usage: Json) -> Usage:
        names = "inputTokens", "outputTokens", "cachedInputTokens"
        return Usage(*(as_int(usage.get(name)) for name in names))

    def _usage(self, usage: Usage) -> Json:
        return {
            "inputTokens": usage.input_tokens,
            "outputTokens": usage.output_tokens,
            "totalTokens": usage.total_tokens,
            "cachedInputTokens": usage.cache_read_tokens,
        }

    def _finish_reason(self, reason: str) -> Json | str:
        return reason or "stop"


def _is_text(part: Json) -> bool:
    return part.get("type") == "text"


def _is_call(part: Json) -> bool:
    return part.get("type") == "tool-call" and not part.get("providerExecuted")


def _calls(parts: list[Json]) -> tuple[ToolCall, ...]:
    return tuple(
        ToolCall(
            as_text(part.get("toolCallId")),
            as_text(part.get("toolName")),
            json_data.spell(part.get("input", "")),
        )
        for part in filter(_is_call, parts)
    )


def _result(part: Json) -> conversation.ToolResult:
    output = as_object(part.get("output"))
    kind, value = as_text(output.get("type")), output.get("value", output.get("reason", ""))
    content = content_text(value) if kind == "content" else json_data.spell(value)
    failed = kind.startswith("error") or kind == "execution-denied"
    return conversation.ToolResult(as_text(part.get("toolCallId")), content, failed)


def _part_events(part: Json, name: str) -> Iterator[Json]:
    kind = part.get("type")
    if kind in _STREAMED_PARTS:
        yield {"type": f"{kind}-start", "id": name}
        for piece in pieces(as_text(part.get("text"))):
            yield {"type": f"{kind}-delta", "id": name, "delta": piece}
        yield without(part, "text") | {"type": f"{kind}-end", "id": name}
        return
    for call in _calls([part]):
        yield {"type": "tool-input-start", "id": call.id, "toolName": call.name}
        for piece in pieces(call.arguments):
            yield {"type": "tool-input-delta", "id": call.id, "delta": piece}
        yield {"type": "tool-input-end", "id": call.id}
    yield part


GATEWAY = Gateway()
_VERSION_2 = _Version2()
