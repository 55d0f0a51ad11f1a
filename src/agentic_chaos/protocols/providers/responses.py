"""OpenAI Responses."""

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, repeat
from typing import Any

from agentic_chaos.protocols import json_data, sse
from agentic_chaos.protocols.http import Response
from agentic_chaos.protocols.json_data import Json, as_int, as_object, as_text, objects, without
from agentic_chaos.protocols.providers import conversation
from agentic_chaos.protocols.providers.conversation import ModelReply, Stop, ToolCall, Turn, Usage
from agentic_chaos.protocols.providers.cutting import pieces
from agentic_chaos.protocols.providers.dialect import Fragment
from agentic_chaos.protocols.providers.history import content_text
from agentic_chaos.protocols.providers.openai_common import CREATED, OpenAIDialect
from agentic_chaos.protocols.providers.reply_format import payload_of
from agentic_chaos.protocols.providers.request_format import Violation
from agentic_chaos.protocols.sse import Event

# Each kind of call that the client runs: the field that holds its arguments, and their events.
_CALLS = {
    "function_call": ("arguments", "response.function_call_arguments"),
    "custom_tool_call": ("input", "response.custom_tool_call_input"),
}
# Built-in tools that the client runs too. Their arguments are fields of the item.
_BUILT_IN_CALLS = ("apply_patch_call", "shell_call", "local_shell_call", "computer_call")
_BUILT_IN_TOOLS = ("apply_patch", "shell", "local_shell", "computer", "computer_use_preview")
_ENVELOPE = ("id", "call_id", "status", "type")
_INCOMPLETE = {"length": "max_output_tokens", "filter": "content_filter"}
_ENDINGS = ("completed", "incomplete", "failed")
_INPUTS = (b'"input"', b'"previous_response_id"', b'"conversation"', b'"instructions"')


class Responses(OpenAIDialect):
    name = "responses"
    path = re.compile(r"/responses/?$")
    history_key = "input"
    system_keys = ("instructions",)
    text_part = "input_text"
    splits_replies = True
    link_keys = ("previous_response_id", "conversation")
    event_message_key = "response"
    block_key = "output_index"
    opening_events = ("response.created", "response.in_progress")

    def plausible(self, body: bytes) -> bool:
        return (b'"model"' in body and any(field in body for field in _INPUTS)) or b'"pmpt_' in body

    def history(self, body: Json) -> list[Any]:
        given = body.get("input")
        if isinstance(given, str):
            return [{"role": "user", "content": given}]
        return json_data.as_list(given)

    def may_call_tools(self, body: Json) -> bool:
        built_in = any(tool.get("type") in _BUILT_IN_TOOLS for tool in objects(body.get("tools")))
        return (built_in and body.get("tool_choice") != "none") or super().may_call_tools(body)

    def hosted_writes(self, body: Json) -> bool:
        return any(
            tool.get("type") == "mcp" and not as_object(tool.get("allowed_tools")).get("read_only")
            for holder in (body, *objects(body.get("input")))
            for tool in objects(holder.get("tools"))
        )

    def stores_turn(self, body: bytes) -> bool:
        request = json_data.load_object(body) if b'"conversation"' in body else None
        return bool(request and request.get("conversation"))

    def recall(self, body: Json, stored: Callable[[str], list[Any] | None]) -> Json | None:
        previous = self.previous_id(body)
        name = previous or _conversation_id(body)
        earlier = stored(name) if name else None
        if previous and earlier is None:
            return None
        history = list(earlier or ())
        for item in objects(self.history(body)):
            refers = _kind(item) == "item_reference"
            history += (refers and stored(as_text(item.get("id")))) or [item]
        return without(body, *self.link_keys) | {"input": history}

    def to_store(self, body: Json, recalled: Json, message: Json) -> dict[str, list[Any]]:
        if body.get("store") is False:
            return {}
        output = objects(message.get("output"))
        names = filter(None, (as_text(message.get("id")), _conversation_id(body)))
        said = output if any(_kind(item) != "reasoning" for item in output[-1:]) else []
        whole = {name: [*self.history(recalled), *said] for name in names}
        return whole | {as_text(item.get("id")): [item] for item in output}

    def unknown_turn(self, body: Json) -> Response:
        message = f"Previous response with id '{self.previous_id(body)}' not found."
        error = json_data.loads(self.error("bad_request", message=message).body)["error"]
        error |= {"param": "previous_response_id", "code": "previous_response_not_found"}
        return json_data.json_response(400, {"error": error})

    def violations(self, body: Json) -> Iterator[Violation]:
        items = objects(body.get("input"))
        seen: set[str] = set()
        for item_id in filter(None, (as_text(item.get("id")) for item in items)):
            if item_id in seen:
                yield Violation(
                    "repeated id",
                    f"Duplicate item found with id {item_id}. Remove duplicate items.",
                )
            seen.add(item_id)
        if any(_kind(item) in ("item_reference", "compaction") for item in items):
            return  # Either half of a pair may be behind these.
        for item, following in zip(items, [*items[1:], {"role": "user"}], strict=False):
            alone = self._turn(following).role != "assistant"
            if alone and _kind(item) == "reasoning" and item.get("id"):
                yield Violation(
                    "lone reasoning",
                    f"Item '{item['id']}' of type 'reasoning' was provided without its required "
                    "following item.",
                )
        calls = {as_text(i.get("call_id")): i for i in items if _kind(i) == "function_call"}
        outputs = [as_text(i.get("call_id")) for i in items if _kind(i) == "function_call_output"]
        if not (body.get("previous_response_id") or body.get("conversation")):
            for call_id in outputs:
                if call_id and call_id not in calls:
                    yield Violation(
                        "unasked result",
                        f"No tool call found for function call output with call_id {call_id}.",
                    )
        for call_id, call in calls.items():
            if call_id not in outputs and not call.get("async"):
                yield Violation(
                    "unanswered call", f"No tool output found for function call {call_id}."
                )

    def opens_tool_call(self, event: Event) -> bool:
        payload = payload_of(event)
        added = payload.get("type") == "response.output_item.added"
        return added and _is_call(as_object(payload.get("item")))

    def rewrite_rest(
        self, passed: Sequence[Event], held: Sequence[Event], reply: ModelReply
    ) -> list[Event]:
        rest = enumerate(super().rewrite_rest(passed, held, reply), _next_number(passed))
        return [
            sse.event(payload_of(e) | {"sequence_number": n}, e.name) for n, e in rest if e.name
        ]

    def stream_error(self, events: Sequence[Event]) -> Event:
        error = as_object(json_data.load_object(self.error("overloaded").body))["error"]
        # The SDK's types show a flat event, but the API nests it, and only then does the SDK raise.
        nested = {"type": "error", "sequence_number": _next_number(events), "error": error}
        return sse.event(nested, "error")

    def _as_history(self, message: Json) -> list[Any]:
        # An item's id would bring back the provider's own copy, and reasoning needs that id.
        items = objects(message.get("output"))
        return [without(item, "id") for item in items if _is_message(item) or _is_call(item)]

    def _turn(self, entry: Json) -> Turn:
        kind, role = _kind(entry), entry.get("role")
        if kind in _CALLS:
            return Turn("assistant", tool_calls=(_call(entry),))
        if kind.endswith(("_output", "_response")):
            output = entry.get("output", without(entry, "call_id"))
            result = conversation.ToolResult(as_text(entry.get("call_id")), content_text(output))
            return Turn("tool", results=(result,))
        if kind.endswith("_call") and "call_id" in entry:
            return Turn("assistant", tool_calls=(_call(entry),))
        if kind == "item_reference":
            return Turn("assistant", f"[item {as_text(entry.get('id'))}]")
        if kind != "message":
            return Turn("assistant", content_text(entry))
        text = content_text(entry.get("content"))
        if role in ("system", "developer"):
            return Turn("system", text)
        return Turn("assistant" if role == "assistant" else "user", text)

    def _is_reply(self, message: Json) -> bool:
        return isinstance(message.get("output"), list)

    def _reply(self, message: Json) -> ModelReply:
        items, usage = objects(message["output"]), as_object(message.get("usage"))
        parts = [p for i in items if _is_message(i) for p in objects(i.get("content"))]
        stop: Stop | None = None
        if message.get("status") == "incomplete":
            reason = as_object(message.get("incomplete_details")).get("reason")
            stop = "filter" if reason == "content_filter" else "length"
        elif message.get("status") in ("completed", None):
            stop = "stop"
        cached = as_object(usage.get("input_tokens_details")).get("cached_tokens")
        counts = Usage(
            *map(as_int, (usage.get("input_tokens"), usage.get("output_tokens"), cached))
        )
        text = "".join(as_text(part.get("text")) for part in parts)
        calls = tuple(map(_call, filter(_is_call, items)))
        refusal = "".join(as_text(part.get("refusal")) for part in parts)
        if stop == "stop" and refusal and not (text or calls):
            text, stop = refusal, "refusal"
        return ModelReply(text, calls, stop, counts if usage else None)

    def _blank(self, call_body: Json, model: str, token: str) -> Json:
        return {
            "id": f"resp_{token}",
            "object": "response",
            "created_at": CREATED,
            "model": model,
            "status": "in_progress",
            "error": None,
            "incomplete_details": None,
            "output": [],
            "parallel_tool_calls": call_body.get("parallel_tool_calls", True),
            "previous_response_id": call_body.get("previous_response_id"),
            "tool_choice": call_body.get("tool_choice", "auto"),
            "tools": call_body.get("tools", []),
        }

    def _renew_ids(self, message: Json, token: str) -> None:
        for place, holder in enumerate((message, *objects(message["output"]))):
            super()._renew_ids(holder, f"{token}{place}")

    def _set_text(self, message: Json, text: str) -> None:
        fresh: Json = {"type": "message", "id": f"msg_{json_data.digest(message.get('id'), 24)}"}
        item = next(filter(_is_message, objects(message["output"])), fresh)
        part = json_data.first_object(item.get("content")) | {"type": "output_text", "text": text}
        item = item | {"role": "assistant", "status": "completed"}
        item["content"] = [part | {"annotations": []}]
        items = [item] if text else []
        message["output"] = json_data.replace_among(message["output"], _is_message, items)
        if "output_text" in message:
            message["output_text"] = text

    def _set_refusal(self, message: Json, words: str) -> None:
        self._set_text(message, words)
        for item in filter(_is_message, objects(message["output"])):
            item["content"] = [{"type": "refusal", "refusal": words}]
        if "output_text" in message:
            message["output_text"] = ""

    def _set_calls(self, message: Json, calls: Sequence[ToolCall]) -> None:
        earlier = chain(filter(_is_call, objects(message["output"])), repeat({}))
        items = []
        for place, (call, old) in enumerate(zip(calls, earlier, strict=False)):
            item_id = f"fc_{json_data.digest([message.get('id'), place], 24)}"
            if call.name in _BUILT_IN_CALLS:
                fields = json_data.load_object(call.arguments) or without(old, *_ENVELOPE)
                item = {"type": call.name, "id": old.get("id", item_id), "status": "completed"}
                items.append(item | fields | {"call_id": call.id})
                continue
            kept = old if _kind(old) in _CALLS else {}
            item = {"type": "function_call", "id": item_id, "status": "completed", **kept}
            field, _ = _CALLS[item["type"]]
            items.append(item | {"call_id": call.id, "name": call.name, field: call.arguments})
        message["output"] = json_data.replace_among(message["output"], _is_call, items)

    def _set_stop(self, message: Json, stop: Stop | None, calls: Sequence[ToolCall]) -> None:
        reason = _INCOMPLETE.get(stop or "")
        message["status"] = "incomplete" if reason else "completed" if stop else "in_progress"
        message["incomplete_details"] = {"reason": reason} if reason else None
        for last in objects(message["output"])[-1:]:
            if _is_message(last) or _is_call(last):
                last["status"] = message["status"]

    def _usage(self, usage: Usage) -> Json:
        return {
            "input_tokens": usage.input_tokens,
            "output_tokens": usage.output_tokens,
            "total_tokens": usage.total_tokens,
            "input_tokens_details": {
                "cached_tokens": usage.cache_read_tokens,
                "cache_write_tokens": 0,
            },
            "output_tokens_details": {"reasoning_tokens": 0},
        }

    def _assemble(self, payloads: list[Json]) -> Json:
        message: Json = {}
        items: dict[int, Json] = {}
        for payload in payloads:
            message = as_object(payload.get("response")) or message
            index = as_int(payload.get("output_index"))
            if isinstance(payload.get("item"), dict):
                items[index] = payload["item"]
            for piece in self._fragments(payload):
                item = items.setdefault(index, {"type": "message"})
                if piece.kind == "text":
                    item["content"] = objects(item.get("content")) or [{"type": "output_text"}]
                    json_data.append_text(item["content"][-1], "text", payload.get("delta"))
                elif _kind(item) in _CALLS:
                    json_data.append_text(item, _CALLS[item["type"]][0], payload.get("delta"))
        if not (message or items):
            return {}
        ended = message.get("status") in _ENDINGS
        output = objects(message.get("output")) if ended else []
        status = message["status"] if ended else "in_progress"
        return message | {"status": status, "output": output or list(items.values())}

    def _stream(self, message: Json) -> Iterator[Event]:
        for number, (kind, fields) in enumerate(_events(message)):
            yield sse.event({"type": kind, "sequence_number": number, **fields}, kind)

    def _fragments(self, payload: Json) -> Iterator[Fragment]:
        if payload.get("type") == "response.output_text.delta":
            yield Fragment("text", payload, "delta")
        elif any(payload.get("type") == f"{events}.delta" for _, events in _CALLS.values()):
            yield Fragment("tool", payload, "delta", as_int(payload.get("output_index")))


def _next_number(events: Sequence[Event]) -> int:
    numbers = (as_int(payload_of(event).get("sequence_number")) for event in events)
    return max(numbers, default=-1) + 1


def _conversation_id(body: Json) -> str:
    given = body.get("conversation")
    return as_text(as_object(given).get("id") or given)


def _kind(item: Json) -> str:
    return as_text(item.get("type")) or ("message" if "role" in item else "item_reference")


def _is_message(item: Json) -> bool:
    return _kind(item) == "message"


def _is_call(item: Json) -> bool:
    hosted = as_object(item.get("environment")).get("type") == "container_reference"
    return _kind(item) in _CALLS or (_kind(item) in _BUILT_IN_CALLS and not hosted)


def _call(item: Json) -> ToolCall:
    if _kind(item) not in _CALLS:
        action = json_data.spell(without(item, *_ENVELOPE))
        return ToolCall(as_text(item.get("call_id")), _kind(item), action)
    arguments = json_data.spell(item.get(_CALLS[item["type"]][0], ""))
    return ToolCall(as_text(item.get("call_id")), as_text(item.get("name")), arguments)


def _events(message: Json) -> Iterator[tuple[str, Json]]:
    opening = message | {"status": "in_progress", "output": []}
    opening |= {"usage": None, "incomplete_details": None}
    yield "response.created", {"response": opening}
    yield "response.in_progress", {"response": opening}
    for index, item in enumerate(message["output"]):
        place = {"item_id": item.get("id"), "output_index": index}
        started = item | {"status": "in_progress"}
        if _kind(item) in _CALLS:
            field, events = _CALLS[item["type"]]
            call = _call(item)
            started[field] = ""
            yield "response.output_item.added", {"output_index": index, "item": started}
            yield from ((f"{events}.delta", place | {"delta": p}) for p in pieces(call.arguments))
            yield f"{events}.done", place | {"name": call.name, field: call.arguments}
        elif _is_message(item):
            started["content"] = []
            yield "response.output_item.added", {"output_index": index, "item": started}
            for number, part in enumerate(objects(item.get("content"))):
                yield from _part_events(part, place | {"content_index": number})
        else:
            yield "response.output_item.added", {"output_index": index, "item": item}
        yield "response.output_item.done", {"output_index": index, "item": item}
    if message["status"] in _ENDINGS:
        yield f"response.{message['status']}", {"response": message}


def _part_events(part: Json, place: Json) -> Iterator[tuple[str, Json]]:
    field, kind = ("refusal", "refusal") if "refusal" in part else ("text", "output_text")
    text = as_text(part.get(field))
    yield "response.content_part.added", place | {"part": part | {field: ""} if text else part}
    for piece in pieces(text):
        yield f"response.{kind}.delta", place | {"delta": piece, "logprobs": []}
    if text:
        yield f"response.{kind}.done", place | {field: text, "logprobs": []}
    yield "response.content_part.done", place | {"part": part}


RESPONSES = Responses()
