"""Gemini Interactions. A conversation is a list of steps, which the provider stores by default.

Inside a message, a call's `arguments` may be a string: the JSON as streamed, which need not parse.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

from agentic_chaos.protocols import json_data, sse
from agentic_chaos.protocols.http import Response
from agentic_chaos.protocols.json_data import Json, as_int, as_object, as_text, objects, without
from agentic_chaos.protocols.providers import conversation
from agentic_chaos.protocols.providers.conversation import ModelReply, Stop, ToolCall, Turn, Usage
from agentic_chaos.protocols.providers.cutting import finished_fields, pieces
from agentic_chaos.protocols.providers.dialect import Dialect, Fragment
from agentic_chaos.protocols.providers.gemini_parts import repeated
from agentic_chaos.protocols.providers.history import content_text, unpaired
from agentic_chaos.protocols.providers.openai_common import function_tools
from agentic_chaos.protocols.providers.reply_format import payload_of
from agentic_chaos.protocols.providers.request_format import Demands, Violation
from agentic_chaos.protocols.service import retry_headers
from agentic_chaos.protocols.sse import Event

_MEDIA = ("text", "image", "audio", "video", "document")
_INPUT_STEPS = ("user_input", "system_input", "function_result")
_STATUSES = {None: "in_progress", "stop": "completed", "length": "incomplete"}
_STOPS: dict[str, Stop] = {
    "completed": "stop",
    "requires_action": "stop",
    "incomplete": "length",
    "budget_exceeded": "length",
}
# The codes of the errors under the status "failed".
_BLOCKS: dict[str, Stop] = {
    "safety": "filter",
    "recitation": "filter",
    "prohibited_content": "refusal",
    "content_blocked": "refusal",
}
_FILTERED = {"code": "safety", "message": "The output was blocked for safety reasons."}
# Gemini accepts this in place of the signature that a call's thought must have.
_UNSIGNED = {"type": "thought", "signature": "skip_thought_signature_validator"}
_INVALID = "Request contains an invalid argument."
_ERRORS = {
    "rate_limit": (429, "rate_limit_exceeded", "You have exceeded the rate limit."),
    "quota": (429, "quota_exceeded", "You have exceeded your daily quota."),
    "overloaded": (503, "service_unavailable", "The model is overloaded. Please try again later."),
    "server_error": (500, "api_error", "An internal error has occurred."),
    "auth": (401, "authentication", "API key not valid. Please pass a valid API key."),
    "forbidden": (403, "permission_denied", "The caller does not have permission."),
    "model_not_found": (404, "model_not_found", "This model is no longer available."),
    "context": (400, "invalid_request", "The input token count exceeds the maximum allowed."),
    "bad_request": (400, "invalid_request", _INVALID),
    "bad_gateway": (502, "api_error", "Bad gateway."),
    "unavailable": (503, "service_unavailable", "The service is currently unavailable."),
    "timeout": (504, "deadline_exceeded", "Deadline expired before operation could complete."),
}


class Interactions(Dialect):
    name = "interactions"
    provider = "gcp.gen_ai"
    operation = "generate_content"
    path = re.compile(r"/v1\w*(?:/projects/[^/]+/locations/[^/]+)?/interactions$")
    history_key = "input"
    system_keys = ("system_instruction",)
    link_keys = ("previous_interaction_id",)
    tuning_fields = tuple(
        f"generation_config.{name}"
        for name in ("max_output_tokens", "temperature", "top_p", "seed")
    )
    opens_with_user = True
    splits_replies = True
    has_tool_stop = True
    block_key = "index"
    opening_events = ("interaction.created",)
    event_message_key = "interaction"
    error_signs = (("quota", (429,), rb"quota_exceeded"),)

    def plausible(self, body: bytes) -> bool:
        """A request for one of Google's agents names no model, and that agent may act."""
        return b'"model"' in body and (b'"input"' in body or b'"continuation_token"' in body)

    def history(self, body: Json) -> list[Any]:
        given = body.get("input")
        items = [{"type": "text", "text": given}] if as_text(given) else repeated(given)
        steps: list[Any] = []
        for bare, run in groupby(items, lambda item: as_object(item).get("type") in _MEDIA):
            entries = list(run)
            steps += [{"type": "user_input", "content": entries}] if bare else entries
        return steps

    def tools(self, body: Json) -> list[conversation.ToolSpec]:
        return function_tools(body)

    def demands(self, body: Json) -> Demands:
        formats = objects(repeated(body.get("response_format")))
        # Older clients give the schema alone.
        wanted = [f for f in formats if f.get("type") not in _MEDIA] + [
            as_object(f.get("schema")) for f in formats if f.get("mime_type") == "application/json"
        ]
        choice = as_object(body.get("generation_config")).get("tool_choice")
        allowed = as_object(as_object(choice).get("allowed_tools"))
        mode = allowed.get("mode", choice)
        return Demands(
            "required" if mode == "any" else "none" if mode == "none" else "auto",
            tuple(map(as_text, json_data.as_list(allowed.get("tools")))),
            next(iter(wanted), None),
        )

    def hosted_writes(self, body: Json) -> bool:
        return any(tool.get("type") == "mcp_server" for tool in objects(body.get("tools")))

    def violations(self, body: Json) -> Iterator[Violation]:
        if self.previous_id(body):
            return
        if any(added for _, _, added in unpaired(self._entry_turns(body))):
            yield Violation("unasked result", _INVALID)
        # Only then do the steps come from the client, which may have left out their thoughts.
        if body.get("store") is False and _lacks_signature(objects(self.history(body))):
            yield Violation("unsigned call", _INVALID)

    def arguments_can_break(self, streamed: bool) -> bool:
        return streamed

    def error(
        self, kind: str, *, message: str | None = None, retry_after: float | None = None
    ) -> Response:
        status, code, wording = _ERRORS[kind]
        body = {"error": {"code": code, "message": message or wording}}
        return json_data.json_response(status, body, retry_headers(retry_after))

    def opens_tool_call(self, event: Event) -> bool:
        return _is_call(as_object(payload_of(event).get("step")))

    def stream_error(self, events: Sequence[Event]) -> Event:
        return _event("error", **json_data.loads(self.error("overloaded").body))

    def heartbeat(self) -> bytes | None:
        return sse.COMMENT

    def _as_history(self, message: Json) -> list[Any]:
        return [step for step in _steps(self._plain(message)) if _kind(step) not in _INPUT_STEPS]

    def _turn(self, entry: Json) -> Turn:
        kind, text = _kind(entry), content_text(entry.get("content"), "")
        if kind == "function_result":
            given = entry.get("result", "")
            parts = objects(given)
            is_content = parts and all(part.get("type") in _MEDIA for part in parts)
            content = content_text(parts) if is_content else json_data.spell(given)
            failed = bool(entry.get("is_error"))
            result = conversation.ToolResult(as_text(entry.get("call_id")), content, failed)
            return Turn("tool", results=(result,))
        if kind == "system_input":
            return Turn("system", text)
        if kind == "user_input" or entry.get("role") == "user":
            return Turn("user", content_text(entry.get("content")))
        return Turn("assistant", text, _calls([entry]))

    def _extend(self, entry: Json, text: str) -> Json:
        step = entry if "content" in entry else {"type": "user_input", "content": []}
        return super()._extend(step, text)

    def _is_reply(self, message: Json) -> bool:
        # A reply with no steps leaves the field out. One with `outputs` is in a retired format.
        bare = "steps" not in message and "outputs" not in message and "status" in message
        return isinstance(message.get("steps"), list) or bare

    def _reply(self, message: Json) -> ModelReply:
        steps, usage = _steps(message), as_object(message.get("usage"))
        taken, made, thought, cached = (
            as_int(usage.get(f"total_{kind}_tokens"))
            for kind in ("input", "output", "thought", "cached")
        )
        parts = (part for step in filter(_is_output, steps) for part in _content(step))
        text = "".join(as_text(part.get("text")) for part in parts)
        error = json_data.first_object(message.get("errors"))
        stop = _STOPS.get(as_text(message.get("status"))) or _BLOCKS.get(as_text(error.get("code")))
        if stop == "refusal":
            text = as_text(error.get("message"))
        counts = Usage(taken, made + thought, cached) if usage else None
        return ModelReply(text, _calls(steps), stop, counts)

    def _blank(self, call_body: Json, model: str, token: str) -> Json:
        return {"id": f"v1_{token}", "model": model, "status": "in_progress", "steps": []}

    def _set_text(self, message: Json, text: str) -> None:
        steps = [{"type": "model_output", "content": [{"type": "text", "text": text}]}]
        placed = json_data.replace_among(_steps(message), _is_output, steps if text else [])
        message["steps"] = sorted(placed, key=_is_call)

    def _set_refusal(self, message: Json, words: str) -> None:
        message["errors"] = [{"code": "prohibited_content", "message": words}] if words else []

    def _set_calls(self, message: Json, calls: Sequence[ToolCall]) -> None:
        steps = _steps(message)
        if calls and not any(_is_call(step) or _kind(step) == "thought" for step in steps):
            steps.insert(0, dict(_UNSIGNED))
        asked = [{"type": "function_call", **call._asdict()} for call in calls]
        message["steps"] = json_data.replace_among(steps, _is_call, asked)

    def _set_stop(self, message: Json, stop: Stop | None, calls: Sequence[ToolCall]) -> None:
        waits = calls and stop == "stop"
        message["status"] = "requires_action" if waits else _STATUSES.get(stop, "failed")
        message.pop("errors", None)
        if stop == "filter":
            message["errors"] = [_FILTERED]

    def _usage(self, usage: Usage) -> Json:
        return {
            "total_input_tokens": usage.input_tokens,
            "total_output_tokens": usage.output_tokens,
            "total_thought_tokens": 0,
            "total_cached_tokens": usage.cache_read_tokens,
            "total_tokens": usage.total_tokens,
        }

    def _plain(self, message: Json) -> Json:
        for step in filter(_is_call, _steps(message)):
            if isinstance(step.get("arguments"), str):
                step["arguments"] = finished_fields(step["arguments"])
        return message

    def _assemble(self, payloads: list[Json]) -> Json:
        message: Json = {}
        errors: list[Json] = []
        steps: dict[int, Json] = {}
        for payload in payloads:
            index = as_int(payload.get("index"))
            message |= as_object(payload.get("interaction"))
            errors += objects([payload.get("error")])
            if isinstance(payload.get("step"), dict):
                steps[index] = payload["step"]
            elif index in steps:
                _add_delta(steps[index], as_object(payload.get("delta")))
        if not (message or steps):
            return {}
        message |= {"errors": errors} if errors else {}
        return message | {"steps": list(steps.values()) or _steps(message)}

    def _stream(self, message: Json) -> Iterator[Event]:
        about = without(message, "steps", "errors")
        opening = without(about, "usage") | {"status": "in_progress"}
        yield _event("interaction.created", interaction=opening)
        for index, step in enumerate(_steps(message)):
            start, deltas = _taken_apart(step)
            yield _event("step.start", index=index, step=start)
            yield from (_event("step.delta", index=index, delta=delta) for delta in deltas)
            yield _event("step.stop", index=index)
        yield from (_event("error", error=error) for error in objects(message.get("errors")))
        if message.get("status") != "in_progress":
            yield _event("interaction.completed", interaction=about)
            yield sse.event("[DONE]", "done")

    def _fragments(self, payload: Json) -> Iterator[Fragment]:
        delta = as_object(payload.get("delta"))
        if delta.get("type") == "text":
            yield Fragment("text", delta, "text")
        elif delta.get("type") == "arguments_delta":
            yield Fragment("tool", delta, "arguments", as_int(payload.get("index")))


def _event(kind: str, **fields: object) -> Event:
    return sse.event({"event_type": kind, **fields}, kind)


def _steps(message: Json) -> list[Json]:
    return objects(message.get("steps"))


def _content(step: Json) -> list[Json]:
    return objects(step.get("content"))


def _kind(step: Json) -> str:
    return as_text(step.get("type"))


def _is_output(step: Json) -> bool:
    return _kind(step) == "model_output"


def _is_call(step: Json) -> bool:
    return _kind(step) == "function_call"


def _calls(steps: list[Json]) -> tuple[ToolCall, ...]:
    return tuple(
        ToolCall(
            as_text(step.get("id")),
            as_text(step.get("name")),
            json_data.spell(step.get("arguments", {})),
        )
        for step in filter(_is_call, steps)
    )


def _lacks_signature(steps: list[Json]) -> bool:
    """Whether a reply since the user last spoke calls a tool with no signed thought."""
    latest = max((i for i, step in enumerate(steps) if _kind(step) == "user_input"), default=0)
    replies = groupby(steps[latest:], lambda step: _kind(step) in _INPUT_STEPS)
    return any(
        _calls(reply) and not any(step.get("signature") for step in reply)
        for reply in (list(run) for _, run in replies)
    )


def _add_delta(step: Json, delta: Json) -> None:
    kind, parts = _kind(delta), _content(step)
    if kind == "arguments_delta":
        if delta.get("arguments"):
            json_data.append_text(step, "arguments", delta["arguments"])
    elif kind == "thought_summary":
        step["summary"] = objects([*objects(step.get("summary")), delta.get("content")])
    elif kind == "text" and parts and _kind(parts[-1]) == "text":
        json_data.append_text(parts[-1], "text", delta.get("text"))
    elif kind in _MEDIA:
        step["content"] = [*parts, delta]
    else:
        (parts[-1] if parts else step).update(without(delta, "type"))


def _taken_apart(step: Json) -> tuple[Json, list[Json]]:
    """A step as its `step.start` shows it, and the deltas that complete it."""
    for call in _calls([step]):
        given = pieces(call.arguments)
        return step | {"arguments": {}}, [
            {"type": "arguments_delta", "arguments": p} for p in given
        ]
    deltas = [{"type": "thought_summary", "content": each} for each in objects(step.get("summary"))]
    for part in _content(step):
        texts = pieces(as_text(part.get("text")))
        deltas += [{"type": "text", "text": piece} for piece in texts] or [part]
    if _kind(step) == "thought" and step.get("signature"):
        deltas.append({"type": "thought_signature", "signature": step["signature"]})
        return without(step, "summary", "signature"), deltas
    return without(step, "summary", "content"), deltas


INTERACTIONS = Interactions()
