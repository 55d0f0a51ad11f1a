"""Anthropic Messages, direct or on Vertex.

Inside a message, a tool's `input` may be a string: the JSON text as streamed, which need not parse.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import chain, groupby, repeat, takewhile
from typing import Any

from agentic_chaos.protocols import json_data, sse
from agentic_chaos.protocols.http import Headers, Response
from agentic_chaos.protocols.json_data import Json, as_int, as_object, as_text, objects, spell
from agentic_chaos.protocols.providers import conversation
from agentic_chaos.protocols.providers.conversation import ModelReply, Stop, ToolCall, Turn, Usage
from agentic_chaos.protocols.providers.cutting import finished_fields, pieces
from agentic_chaos.protocols.providers.dialect import Dialect, Fragment
from agentic_chaos.protocols.providers.history import content_text
from agentic_chaos.protocols.providers.reply_format import payload_of
from agentic_chaos.protocols.providers.request_format import Demands, Violation
from agentic_chaos.protocols.service import retry_headers
from agentic_chaos.protocols.sse import Event

_STOPS: dict[str, Stop | None] = {
    "": None,
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "refusal": "filter",
}
_REASONS = {None: None, "stop": "end_turn", "length": "max_tokens"}
# Each field of a block that is streamed: its delta's type, and the field there.
_DELTAS = {
    "text": ("text_delta", "text"),
    "thinking": ("thinking_delta", "thinking"),
    "signature": ("signature_delta", "signature"),
    "input": ("input_json_delta", "partial_json"),
}
_COUNTS = (
    "input_tokens",
    "output_tokens",
    "cache_read_input_tokens",
    "cache_creation_input_tokens",
)
_ERRORS = {
    "rate_limit": (429, "rate_limit_error", "This request would exceed your rate limit."),
    "quota": (429, "rate_limit_error", "Your organization has reached its monthly spend limit."),
    "overloaded": (529, "overloaded_error", "Overloaded"),
    "server_error": (500, "api_error", "Internal server error"),
    "auth": (401, "authentication_error", "invalid x-api-key"),
    "forbidden": (403, "permission_error", "Your API key does not have permission to do this."),
    "model_not_found": (404, "not_found_error", "model: This model has been retired."),
    "context": (400, "invalid_request_error", "prompt is too long: 204800 tokens > 200000 maximum"),
    "bad_request": (400, "invalid_request_error", "The request is invalid."),
    "bad_gateway": (502, "api_error", "Bad gateway"),
    "unavailable": (503, "api_error", "Service unavailable"),
    "timeout": (504, "timeout_error", "Request timed out"),
}


class Anthropic(Dialect):
    name = provider = "anthropic"
    path = re.compile(
        r"/v1/messages/?$|/anthropic/models/(?P<model>(?!count-tokens)[^/:]+):(?:raw|streamRaw)Predict$"
    )
    system_keys = ("system",)
    opens_with_user = True
    usage_optional = False
    has_tool_stop = True
    call_prefix = "toolu"
    block_key = "index"
    opening_events = ("message_start",)

    def plausible(self, body: bytes) -> bool:
        return b'"messages"' in body and (b'"model"' in body or b'"anthropic_version"' in body)

    def variant(self, headers: Headers, body: bytes) -> Dialect:
        return _THREADS if self is ANTHROPIC and b'"thread"' in body else self

    def arguments_can_break(self, streamed: bool) -> bool:
        return streamed

    def tools(self, body: Json) -> list[conversation.ToolSpec]:
        return [
            conversation.ToolSpec(as_text(tool.get("name")), as_object(tool["input_schema"]))
            for tool in objects(body.get("tools"))
            if "input_schema" in tool
        ]

    def demands(self, body: Json) -> Demands:
        wanted = as_object(body.get("output_config")).get("format") or body.get("output_format")
        schema = as_object(as_object(wanted).get("schema")) if wanted else None
        choice = as_object(body.get("tool_choice"))
        if choice.get("type") in ("any", "tool"):
            return Demands("required", tuple(filter(None, [as_text(choice.get("name"))])), schema)
        return Demands("none" if choice.get("type") == "none" else "auto", (), schema)

    def hosted_writes(self, body: Json) -> bool:
        return bool(body.get("mcp_servers"))

    def violations(self, body: Json) -> Iterator[Violation]:
        messages = objects(body.get("messages"))
        entries = [(i, entry) for i, entry in enumerate(messages) if entry.get("role") != "system"]
        asked: list[str] = []
        used: set[str] = set()
        running: set[str] = set()
        follows_stored_reply = bool(self.previous_id(body))
        # The provider joins neighbouring messages of one role.
        runs = groupby(entries, lambda pair: pair[1].get("role"))
        for role, run in chain(runs, [("user", iter(()))]):
            joined = list(run)
            where = f"messages.{joined[0][0] if joined else len(entries)}"
            blocks = [block for _, entry in joined for block in _blocks(entry)]
            if any(block.get("type") == "compaction" for block in blocks):
                return
            if joined and not blocks and (role == "user" or joined[-1] is not entries[-1]):
                yield Violation(
                    "empty message",
                    f"{where}: all messages must have non-empty content except for the optional "
                    "final assistant message",
                )
            if any(_is_text(block) and block.get("text") == "" for block in blocks):
                yield Violation("empty text", f"{where}: text content blocks must be non-empty")
            follows_stored_reply &= role != "assistant"
            answered: set[str] = set()
            for result in filter(_is_result, blocks):
                call_id = as_text(result.get("tool_use_id"))
                if call_id in answered and call_id not in running:
                    yield Violation(
                        "repeated result",
                        f"{where}: each tool_use must have a single result. Found multiple "
                        f"`tool_result` blocks with id: {call_id}",
                    )
                answered.add(call_id)
                if not (call_id in asked or call_id in running or follows_stored_reply):
                    yield Violation(
                        "unasked result",
                        f"{where}: unexpected `tool_use_id` found in `tool_result` blocks: "
                        f"{call_id}. Each `tool_result` block must have a corresponding "
                        "`tool_use` block in the previous message.",
                    )
                if result.get("status") == "running":
                    running.add(call_id)
            leading = [result.get("tool_use_id") for result in takewhile(_is_result, blocks)]
            if missing := [call_id for call_id in asked if call_id not in leading]:
                yield Violation(
                    "unanswered call",
                    f"{where}: `tool_use` ids were found without `tool_result` blocks immediately "
                    f"after: {', '.join(missing)}. Each `tool_use` block must have a "
                    "corresponding `tool_result` block in the next message.",
                )
            asked = [call.id for call in _calls(blocks)]
            if len(set(asked) - used) < len(asked):
                yield Violation("repeated id", f"{where}: `tool_use` ids must be unique")
            used.update(asked)

    def error(
        self, kind: str, *, message: str | None = None, retry_after: float | None = None
    ) -> Response:
        status, family, wording = _ERRORS[kind]
        error: Json = {"type": family, "message": message or wording}
        if kind == "quota":
            error["details"] = {"error_code": "enforced_spend_limit_reached"}
        request_id = f"req_{json_data.digest(error, 24)}"
        body = {"type": "error", "error": error, "request_id": request_id}
        headers = [("request-id", request_id), *retry_headers(retry_after)]
        return json_data.json_response(status, body, headers)

    def opens_tool_call(self, event: Event) -> bool:
        return _is_call(as_object(payload_of(event).get("content_block")))

    def stream_error(self, events: Sequence[Event]) -> Event:
        return sse.event(self.error("overloaded").body.decode(), "error")

    def heartbeat(self) -> bytes | None:
        return sse.event({"type": "ping"}, "ping").raw

    def _turn(self, entry: Json) -> Turn:
        blocks = _blocks(entry)
        text = content_text([b for b in blocks if not (_is_call(b) or _is_result(b))])
        if results := tuple(map(_result, filter(_is_result, blocks))):
            return Turn("tool", text, results=results)
        if entry.get("role") == "assistant":
            return Turn("assistant", text, _calls(blocks))
        return Turn("system" if entry.get("role") == "system" else "user", text)

    def _is_reply(self, message: Json) -> bool:
        return isinstance(message.get("content"), list)

    def _reply(self, message: Json) -> ModelReply:
        blocks, usage = _blocks(message), as_object(message.get("usage"))
        text = "".join(as_text(block.get("text")) for block in filter(_is_text, blocks))
        uncached, output, read, written = (as_int(usage.get(name)) for name in _COUNTS)
        counts = Usage(uncached + read + written, output, read, written)
        stop = _STOPS.get(as_text(message.get("stop_reason")), "stop")
        # One reason serves for a reply stopped halfway, and for one that was never begun.
        if stop == "filter" and message.get("stop_details") and not (text or _calls(blocks)):
            text, stop = as_text(as_object(message["stop_details"]).get("explanation")), "refusal"
        return ModelReply(text, _calls(blocks), stop, counts if usage else None)

    def _blank(self, call_body: Json, model: str, token: str) -> Json:
        return {
            "id": f"msg_{token}",
            "type": "message",
            "role": "assistant",
            "model": model,
            "content": [],
            "stop_reason": None,
            "stop_sequence": None,
            "usage": self._usage(Usage(0, 0)),
        }

    def _set_text(self, message: Json, text: str) -> None:
        block = next(filter(_is_text, _blocks(message)), {}) | {"type": "text", "text": text}
        content = json_data.replace_among(message["content"], _is_text, [block] if text else [])
        # Nothing may follow the tool calls.
        message["content"] = sorted(content, key=_is_call)

    def _set_refusal(self, message: Json, words: str) -> None:
        details = {"type": "refusal", "category": None, "explanation": words}
        message["stop_details"] = details if words else None

    def _set_calls(self, message: Json, calls: Sequence[ToolCall]) -> None:
        earlier = chain(filter(_is_call, _blocks(message)), repeat({}))
        blocks = [
            old | {"type": "tool_use", "id": call.id, "name": call.name, "input": call.arguments}
            for call, old in zip(calls, earlier, strict=False)
        ]
        message["content"] = json_data.replace_among(message["content"], _is_call, blocks)

    def _set_stop(self, message: Json, stop: Stop | None, calls: Sequence[ToolCall]) -> None:
        message["stop_reason"] = (
            "tool_use" if calls and stop == "stop" else _REASONS.get(stop, "refusal")
        )

    def _usage(self, usage: Usage) -> Json:
        return dict(zip(_COUNTS, (usage.uncached_tokens, *usage[1:]), strict=True))

    def _plain(self, message: Json) -> Json:
        for block in _blocks(message):
            if isinstance(block.get("input"), str):
                block["input"] = finished_fields(block["input"])
        return message

    def _assemble(self, payloads: list[Json]) -> Json:
        message: Json = {}
        blocks: dict[int, Json] = {}
        for payload in payloads:
            kind, index = payload.get("type"), as_int(payload.get("index"))
            delta = as_object(payload.get("delta"))
            if kind == "message_start":
                message = as_object(payload.get("message"))
                blocks = dict(enumerate(objects(message.get("content"))))
            elif kind == "content_block_start":
                blocks[index] = as_object(payload.get("content_block"))
            elif kind == "content_block_delta" and index in blocks:
                _add_delta(blocks[index], delta)
            elif kind == "message_delta":
                counts = {k: v for k, v in as_object(payload.get("usage")).items() if v is not None}
                message |= delta | {"usage": as_object(message.get("usage")) | counts}
        return message | {"content": list(blocks.values())} if message else {}

    def _stream(self, message: Json) -> Iterator[Event]:
        def event(kind: str, **fields: object) -> Event:
            return self.framing.event({"type": kind, **fields}, kind)

        ending = {name: value for name, value in message.items() if name.startswith("stop_")}
        usage = as_object(message.get("usage"))
        opening = dict.fromkeys(ending) | {"content": [], "usage": usage | {"output_tokens": 0}}
        yield event("message_start", message=message | opening)
        for index, block in enumerate(_blocks(message)):
            streamed = {field: spell(block[field]) for field in _DELTAS if field in block}
            emptied = {field: {} if field == "input" else "" for field in streamed}
            yield event("content_block_start", index=index, content_block=block | emptied)
            for field, whole in streamed.items():
                kind, name = _DELTAS[field]
                for piece in [whole] if field == "signature" else pieces(whole):
                    delta = {"type": kind, name: piece}
                    yield event("content_block_delta", index=index, delta=delta)
            yield event("content_block_stop", index=index)
        if message.get("stop_reason"):
            yield event("message_delta", delta=ending, usage=usage)
            yield event("message_stop")

    def _fragments(self, payload: Json) -> Iterator[Fragment]:
        delta = as_object(payload.get("delta"))
        yield Fragment("text", delta, "text")
        yield Fragment("tool", delta, "partial_json", as_int(payload.get("index")))


class _Threads(Anthropic):
    """With a `thread`, the provider stores the conversation, and only new turns are sent."""

    link_keys = ("thread",)

    def previous_id(self, body: Json) -> str:
        return as_text(as_object(body.get("thread")).get("previous_message_id"))

    def keeps_tools(self, body: bytes) -> bool:
        request = json_data.load_object(body) or {}
        is_free = self.demands(request).tool_choice == "auto"
        return bool(self.previous_id(request)) and "tools" not in request and is_free

    def _as_history(self, message: Json) -> list[Any]:
        blocks = _blocks(self._plain(message))
        return [{"role": "assistant", "content": blocks}] if blocks else []


def _blocks(entry: Json) -> list[Json]:
    content = entry.get("content")
    return [{"type": "text", "text": content}] if as_text(content) else objects(content)


def _is_text(block: Json) -> bool:
    return block.get("type") == "text"


def _is_call(block: Json) -> bool:
    return block.get("type") == "tool_use"


def _is_result(block: Json) -> bool:
    return block.get("type") == "tool_result"


def _calls(blocks: list[Json]) -> tuple[ToolCall, ...]:
    return tuple(
        ToolCall(as_text(use.get("id")), as_text(use.get("name")), spell(use.get("input", {})))
        for use in filter(_is_call, blocks)
    )


def _result(block: Json) -> conversation.ToolResult:
    failed = bool(block.get("is_error")) or block.get("status") == "failed"
    call_id, content = as_text(block.get("tool_use_id")), content_text(block.get("content"))
    return conversation.ToolResult(call_id, content, failed)


def _add_delta(block: Json, delta: Json) -> None:
    for field, (kind, name) in _DELTAS.items():
        if delta.get("type") == kind:
            if delta.get(name):
                json_data.append_text(block, field, delta[name])
            return
    if "citation" in delta:
        block["citations"] = [*json_data.as_list(block.get("citations")), delta["citation"]]
    else:
        block |= json_data.without(delta, "type")


ANTHROPIC = Anthropic()
_THREADS = _Threads()
