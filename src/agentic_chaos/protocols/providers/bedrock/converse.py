"""Converse and ConverseStream. A block of content has one key, which names its kind.

Inside a message, a tool's `input` may be a string: the JSON text as streamed, which need not parse.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import chain, repeat
from typing import Any

from agentic_chaos.protocols import json_data
from agentic_chaos.protocols.json_data import Json, as_int, as_object, as_text, objects, without
from agentic_chaos.protocols.providers import conversation
from agentic_chaos.protocols.providers.bedrock.common import Bedrock
from agentic_chaos.protocols.providers.bedrock.event_stream import EventStream
from agentic_chaos.protocols.providers.conversation import ModelReply, Stop, ToolCall, Turn, Usage
from agentic_chaos.protocols.providers.cutting import finished_fields, pieces
from agentic_chaos.protocols.providers.dialect import Fragment
from agentic_chaos.protocols.providers.history import content_text, unpaired
from agentic_chaos.protocols.providers.reply_format import payload_of
from agentic_chaos.protocols.providers.request_format import Demands, SystemEdit, Violation
from agentic_chaos.protocols.sse import Event

_REASONS: dict[Stop | None, str] = {
    None: "",
    "stop": "end_turn",
    "length": "max_tokens",
    "filter": "content_filtered",
    "refusal": "guardrail_intervened",
}
_STOPS = {reason: stop for stop, reason in _REASONS.items()}
_STOPS["model_context_window_exceeded"] = "length"
_COUNTS = ("inputTokens", "outputTokens", "cacheReadInputTokens", "cacheWriteInputTokens")
_UNSPOKEN = {"toolUse", "toolResult", "reasoningContent", "cachePoint"}
# These fields of a message come in the event `metadata`, and the rest in `messageStop`.
_METADATA = ("usage", "metrics", "trace", "performanceConfig", "serviceTier")


class Converse(Bedrock):
    name = "converse"
    path = re.compile(r"/model/(?P<model>.+)/converse(?:-stream)?$")
    framing = EventStream()
    system_keys = ("system",)
    tuning_fields = ("inferenceConfig", "requestMetadata")
    opens_with_user = True
    usage_optional = False
    has_tool_stop = True
    call_prefix = "tooluse"
    block_key = "contentBlockIndex"
    opening_events = ("messageStart",)

    def plausible(self, body: bytes) -> bool:
        return b'"messages"' in body or b'"promptVariables"' in body

    def tools(self, body: Json) -> list[conversation.ToolSpec]:
        offered = objects(_at(body, "toolConfig").get("tools"))
        return [
            conversation.ToolSpec(as_text(spec.get("name")), _at(spec, "inputSchema", "json"))
            for spec in filter(None, (_at(tool, "toolSpec") for tool in offered))
        ]

    def demands(self, body: Json) -> Demands:
        wanted = _at(body, "outputConfig", "textFormat", "structure", "jsonSchema")
        schema = json_data.load_object(as_text(wanted.get("schema")))
        choice = _at(body, "toolConfig", "toolChoice")
        names = tuple(filter(None, [as_text(_at(choice, "tool").get("name"))]))
        return Demands("required" if names or "any" in choice else "auto", names, schema)

    def violations(self, body: Json) -> Iterator[Violation]:
        turns = self._entry_turns(body)
        if "toolConfig" not in body and any(turn.tool_calls or turn.results for turn in turns):
            yield Violation(
                "no tools",
                "The toolConfig field must be defined when using toolUse and toolResult content "
                "blocks.",
            )
        for position, entry in enumerate(self.history(body)):
            yield from _hollow_parts(_blocks(as_object(entry)), f"messages.{position}")
        for position, skipped, added in unpaired(turns):
            where = f"messages.{position}.content"
            if added:
                yield Violation(
                    "unasked result",
                    f"The number of toolResult blocks at {where} exceeds the number of toolUse "
                    "blocks of previous turn.",
                )
            if skipped:
                yield Violation(
                    "unanswered call",
                    f"Expected toolResult blocks at {where} for the following Ids: "
                    + ", ".join(skipped),
                )

    def opens_tool_call(self, event: Event) -> bool:
        return _is_call(_at(payload_of(event), "start"))

    def _turn(self, entry: Json) -> Turn:
        blocks = _blocks(entry)
        text = _text_of(blocks)
        if entry.get("role") == "assistant":
            return Turn("assistant", text, _calls(blocks))
        if results := tuple(_result(_at(b, "toolResult")) for b in blocks if "toolResult" in b):
            return Turn("tool", text, results=results)
        return Turn("system" if entry.get("role") == "system" else "user", text)

    def _system_text(self, system: Any) -> str:
        return _text_of(objects(system))

    def _extend_system(self, system: Any, text: str) -> Any:
        return [*objects(system), {"text": text}]

    def _insert_system(self, body: Json, text: str) -> tuple[Json, SystemEdit]:
        return {**body, "system": [{"text": text}]}, "system_insert"

    def _extend(self, entry: Json, text: str) -> Json:
        return {**entry, "content": [*_blocks(entry), {"text": text}]}

    def _is_reply(self, message: Json) -> bool:
        return isinstance(_said(message).get("content"), list)

    def _reply(self, message: Json) -> ModelReply:
        blocks, usage = _blocks(_said(message)), _at(message, "usage")
        uncached, output, read, written = (as_int(usage.get(name)) for name in _COUNTS)
        counts = Usage(uncached + read + written, output, read, written)
        text = "".join(as_text(block.get("text")) for block in blocks)
        stop = _STOPS.get(as_text(message.get("stopReason")), "stop")
        return ModelReply(text, _calls(blocks), stop, counts if usage else None)

    def _blank(self, call_body: Json, model: str, token: str) -> Json:
        output = {"message": {"role": "assistant", "content": []}}
        return {"output": output, "usage": self._usage(Usage(0, 0)), "metrics": {"latencyMs": 1}}

    def _set_text(self, message: Json, text: str) -> None:
        said, blocks = _said(message), [{"text": text}] if text else []
        content = json_data.replace_among(said["content"], lambda block: "text" in block, blocks)
        said["content"] = sorted(content, key=_is_call)

    def _set_calls(self, message: Json, calls: Sequence[ToolCall]) -> None:
        said = _said(message)
        earlier = chain((_at(b, "toolUse") for b in filter(_is_call, _blocks(said))), repeat({}))
        blocks = [
            {"toolUse": old | {"toolUseId": call.id, "name": call.name, "input": call.arguments}}
            for call, old in zip(calls, earlier, strict=False)
        ]
        said["content"] = json_data.replace_among(said["content"], _is_call, blocks)

    def _set_stop(self, message: Json, stop: Stop | None, calls: Sequence[ToolCall]) -> None:
        message["stopReason"] = "tool_use" if calls and stop == "stop" else _REASONS[stop]

    def _usage(self, usage: Usage) -> Json:
        counts = zip(_COUNTS, (usage.uncached_tokens, *usage[1:]), strict=True)
        return dict(counts) | {"totalTokens": usage.total_tokens}

    def _plain(self, message: Json) -> Json:
        for use in (_at(block, "toolUse") for block in _blocks(_said(message))):
            if isinstance(use.get("input"), str):
                use["input"] = finished_fields(use["input"])
        return message

    def _assemble(self, payloads: list[Json]) -> Json:
        message: Json = {}
        blocks: dict[int, Json] = {}
        for payload in payloads:
            if self.block_key in payload:
                block = blocks.setdefault(as_int(payload[self.block_key]), {})
                block |= _at(payload, "start")
                _add_delta(block, _at(payload, "delta"))
            else:
                message |= without(payload, "p", "message")  # Padding, and an exception's words.
        if not (message or blocks):
            return {}
        content = [block or {"text": ""} for block in blocks.values()]
        said = {"role": message.pop("role", "assistant"), "content": content}
        return message | {"output": {"message": said}}

    def _stream(self, message: Json) -> Iterator[Event]:
        event = self.framing.event
        yield event({"role": "assistant"}, "messageStart")
        for index, block in enumerate(_blocks(_said(message))):
            place = {self.block_key: index}
            if use := _at(block, "toolUse"):
                start = {"toolUse": without(use, "input")}
                yield event({**place, "start": start}, "contentBlockStart")
            for delta in _deltas(block):
                yield event({**place, "delta": delta}, "contentBlockDelta")
            yield event(place, "contentBlockStop")
        if message.get("stopReason"):
            yield event(without(message, "output", *_METADATA), "messageStop")
            yield event({name: message[name] for name in _METADATA if name in message}, "metadata")

    def _fragments(self, payload: Json) -> Iterator[Fragment]:
        delta = _at(payload, "delta")
        yield Fragment("text", delta, "text")
        yield Fragment("tool", _at(delta, "toolUse"), "input", as_int(payload.get(self.block_key)))


def _at(holder: Json, *path: str) -> Json:
    for name in path:
        holder = as_object(holder.get(name))
    return holder


def _said(message: Json) -> Json:
    return _at(message, "output", "message")


def _blocks(entry: Json) -> list[Json]:
    return objects(entry.get("content"))


def _text_of(blocks: list[Json]) -> str:
    spoken = (block for block in blocks if _UNSPOKEN.isdisjoint(block))
    return content_text([_at(block, "guardContent", "text") or block for block in spoken])


def _is_call(block: Json) -> bool:
    use = _at(block, "toolUse")
    return bool(use) and use.get("type") != "server_tool_use"


def _calls(blocks: list[Json]) -> tuple[ToolCall, ...]:
    return tuple(
        ToolCall(
            as_text(use.get("toolUseId")),
            as_text(use.get("name")),
            json_data.spell(use.get("input", {})),
        )
        for use in (block["toolUse"] for block in filter(_is_call, blocks))
    )


def _result(result: Json) -> conversation.ToolResult:
    parts = [json_data.spell(b["json"]) if "json" in b else b for b in _blocks(result)]
    failed = result.get("status") == "error"
    return conversation.ToolResult(as_text(result.get("toolUseId")), content_text(parts), failed)


def _hollow_parts(blocks: list[Json], where: str) -> Iterator[Violation]:
    if not blocks:
        yield Violation(
            "empty message", f"The content field in the Message object at {where} is empty."
        )
    for place, block in enumerate(blocks):
        if "text" in block and not as_text(block["text"]).strip():
            yield Violation(
                "empty text",
                f"The text field in the ContentBlock object at {where}.content.{place} is blank.",
            )
        result = _at(block, "toolResult")
        if result.get("status") == "error" and not result.get("content"):
            yield Violation(
                "empty error",
                f"The content field at {where}.content.{place}.toolResult cannot be empty when "
                "status value is error.",
            )


def _add_delta(block: Json, delta: Json) -> None:
    if "text" in delta:
        json_data.append_text(block, "text", delta["text"])
    if arguments := _at(delta, "toolUse").get("input"):
        json_data.append_text(json_data.object_at(block, "toolUse"), "input", arguments)
    for field, piece in _at(delta, "reasoningContent").items():
        holder = json_data.object_at(block, "reasoningContent")
        if field != "redactedContent":
            holder = json_data.object_at(holder, "reasoningText")
        json_data.append_text(holder, field, piece)


def _deltas(block: Json) -> Iterator[Json]:
    yield from ({"text": piece} for piece in pieces(as_text(block.get("text"))))
    if use := _at(block, "toolUse"):
        arguments = json_data.spell(use.get("input", {}))
        yield from ({"toolUse": {"input": piece}} for piece in pieces(arguments))
    reasoning = _at(block, "reasoningContent")
    fields = _at(reasoning, "reasoningText") | without(reasoning, "reasoningText")
    yield from ({"reasoningContent": {field: whole}} for field, whole in fields.items())


CONVERSE = Converse()
