"""Gemini generateContent, direct or on Vertex. A call that has no id goes by its name."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain, groupby, repeat
from typing import Any

from agentic_chaos.protocols import json_data, sse
from agentic_chaos.protocols.http import Request, Response
from agentic_chaos.protocols.json_data import Json, as_int, as_object, as_text, objects, without
from agentic_chaos.protocols.providers import conversation, gemini_parts
from agentic_chaos.protocols.providers.conversation import ModelReply, Stop, ToolCall, Turn, Usage
from agentic_chaos.protocols.providers.dialect import Dialect, Fragment
from agentic_chaos.protocols.providers.gemini_parts import field, is_call, is_text, parts_of
from agentic_chaos.protocols.providers.google_errors import google_error
from agentic_chaos.protocols.providers.history import content_text
from agentic_chaos.protocols.providers.request_format import Demands, SystemEdit, Violation
from agentic_chaos.protocols.sse import Event

_FILTERS = ("SAFETY", "PROHIBITED_CONTENT", "RECITATION", "BLOCKLIST", "SPII")
_STOPS: dict[str, Stop | None] = {"": None, "MAX_TOKENS": "length"}
_STOPS.update(dict.fromkeys(_FILTERS, "filter"))
_UNSIGNED = {"thoughtSignature": "skip_thought_signature_validator"}
_REASONS = {"stop": "STOP", "length": "MAX_TOKENS", "filter": "SAFETY", "refusal": "SAFETY"}


class Gemini(Dialect):
    name = "gemini"
    provider = "gcp.gen_ai"
    operation = "generate_content"
    path = re.compile(r"/(?P<model>[^/:]+)(?::|%3A)(?:generate|streamGenerate)Content$")
    choices_key = "candidates"
    history_key = "contents"
    system_keys = ("systemInstruction", "system_instruction")
    opens_with_user = True
    splits_replies = True
    usage_key = "usageMetadata"

    def plausible(self, body: bytes) -> bool:
        return b'"contents"' in body

    def streamed(self, request: Request, body: Json) -> bool:
        return "streamGenerateContent" in request.url and "alt=sse" in request.url

    def history(self, body: Json) -> list[Any]:
        return gemini_parts.repeated(body.get("contents"))

    def tools(self, body: Json) -> list[conversation.ToolSpec]:
        return [
            conversation.ToolSpec(
                as_text(function.get("name")),
                as_object(field(function, "parameters_json_schema") or function.get("parameters")),
            )
            for tool in gemini_parts.repeated(body.get("tools"))
            for function in objects(field(tool, "function_declarations"))
        ]

    def demands(self, body: Json) -> Demands:
        config = field(body, "generation_config")
        schema = field(config, "response_json_schema") or field(config, "response_schema")
        is_json = schema or field(config, "response_mime_type") == "application/json"
        calling = field(field(body, "tool_config"), "function_calling_config")
        mode = as_text(field(calling, "mode")).upper()
        return Demands(
            "required" if mode == "ANY" else "none" if mode == "NONE" else "auto",
            tuple(map(as_text, json_data.as_list(field(calling, "allowed_function_names")))),
            as_object(schema) if is_json else None,
        )

    def hosted_writes(self, body: Json) -> bool:
        return any(field(tool, "mcp_servers") for tool in gemini_parts.repeated(body.get("tools")))

    def violations(self, body: Json) -> Iterator[Violation]:
        asked = 0
        spoken = (turn for turn in self._entry_turns(body) if turn.role != "system")
        for _, run in groupby(spoken, lambda turn: turn.role):
            turns = list(run)
            answered = sum(len(turn.results) for turn in turns)
            if answered and not asked:
                yield Violation(
                    "unasked result",
                    "Please ensure that function response turn comes immediately after a "
                    "function call turn.",
                )
            elif answered != asked:
                yield Violation(
                    "unanswered call",
                    "Please ensure that the number of function response parts is equal to the "
                    "number of function call parts of the function call turn.",
                )
            asked = sum(len(turn.tool_calls) for turn in turns)

    def error(
        self, kind: str, *, message: str | None = None, retry_after: float | None = None
    ) -> Response:
        return google_error(kind, message, retry_after)

    def call_id(self, name: str, seed: object) -> str:
        return name

    def _turn(self, entry: Json) -> Turn:
        parts = parts_of(entry)
        answers = [field(part, "function_response") for part in parts]
        said = [p for p, answer in zip(parts, answers, strict=True) if not (answer or is_call(p))]
        if any(answers):
            results = tuple(map(gemini_parts.tool_result, filter(None, answers)))
            return Turn("tool", content_text(said), results=results)
        if entry.get("role") in ("model", "assistant"):
            return Turn("assistant", content_text(said, ""), gemini_parts.calls_in(parts))
        return Turn("system" if entry.get("role") == "system" else "user", content_text(said))

    def _system_text(self, system: Any) -> str:
        return content_text(parts_of(system) or system)

    def _extend_system(self, system: Any, text: str) -> Any:
        return self._extend(as_object(system) or {"parts": [{"text": system}]}, text)

    def _insert_system(self, body: Json, text: str) -> tuple[Json, SystemEdit]:
        contents = [self._extend({"role": "user"}, text), *self.history(body)]
        return {**body, "contents": contents}, "user_insert"

    def _extend(self, entry: Json, text: str) -> Json:
        return {**entry, "parts": [*parts_of(entry), {"text": text}]}

    def _is_reply(self, message: Json) -> bool:
        return bool(_candidate(message) or _is_blocked(message))

    def _reply(self, message: Json) -> ModelReply:
        parts, usage = _said(message), as_object(message.get(self.usage_key))
        produced = (as_int(usage.get(f"{kind}TokenCount")) for kind in ("candidates", "thoughts"))
        cached = as_int(usage.get("cachedContentTokenCount"))
        counts = Usage(as_int(usage.get("promptTokenCount")), sum(produced), cached)
        reason = as_text(_candidate(message).get("finishReason"))
        stop = _STOPS.get(reason, "stop")
        text = "".join(part["text"] for part in filter(is_text, parts))
        if _is_blocked(message):
            text, stop = as_text(message["promptFeedback"].get("blockReasonMessage")), "refusal"
        return ModelReply(text, gemini_parts.calls_in(parts), stop, counts if usage else None)

    def _blank(self, call_body: Json, model: str, token: str) -> Json:
        candidate = {"content": {"role": "model"}, "index": 0}
        return {"candidates": [candidate], "modelVersion": model, "responseId": token}

    def _renew_ids(self, message: Json, token: str) -> None:
        message["responseId"] = token

    def _set_text(self, message: Json, text: str) -> None:
        # A signature may sit on any of the text's parts.
        fields = {k: v for part in filter(is_text, _said(message)) for k, v in part.items()}
        parts = [fields | {"text": text}] if text else []
        _set_parts(message, json_data.replace_among(_said(message), is_text, parts))

    def _set_refusal(self, message: Json, words: str) -> None:
        """A refused prompt gets no candidate."""
        if words:
            message.pop("candidates", None)
            message["promptFeedback"] = {"blockReason": "SAFETY", "blockReasonMessage": words}
        else:
            del message["promptFeedback"]
            message["candidates"] = [{"content": {"role": "model"}, "index": 0}]

    def _set_calls(self, message: Json, calls: Sequence[ToolCall]) -> None:
        earlier = list(filter(is_call, _said(message)))
        with_ids = not earlier or any("id" in gemini_parts.function_call(part) for part in earlier)
        parts: list[Json] = []
        for call, old in zip(calls, chain(earlier, repeat({})), strict=False):
            if (arguments := json_data.load_object(call.arguments)) is not None:
                named = {"id": call.id} if with_ids and call.id != call.name else {}
                function = without(gemini_parts.function_call(old), "id") | named
                function |= {"name": call.name, "args": arguments}
                # Gemini rejects a history whose call has no signature, unless it has this one.
                rest = without(old, "function_call") if earlier or parts else _UNSIGNED
                parts.append(rest | {"functionCall": function})
        _set_parts(message, json_data.replace_among(_said(message), is_call, parts))

    def _set_stop(self, message: Json, stop: Stop | None, calls: Sequence[ToolCall]) -> None:
        candidate = _candidate(message)
        candidate.pop("finishReason", None)
        if stop == "stop" and any(json_data.load_object(call.arguments) is None for call in calls):
            candidate["finishReason"] = "MALFORMED_FUNCTION_CALL"
        elif stop:
            candidate["finishReason"] = _REASONS[stop]

    def _usage(self, usage: Usage) -> Json:
        return {
            "promptTokenCount": usage.input_tokens,
            "candidatesTokenCount": usage.output_tokens,
            "thoughtsTokenCount": 0,
            "totalTokenCount": usage.total_tokens,
        }

    def _assemble(self, payloads: list[Json]) -> Json:
        message: Json = {}
        candidates: dict[int, Json] = {}
        for payload in payloads:
            message |= without(payload, "error")
            for update in objects(payload.get("candidates")):
                candidate = candidates.setdefault(as_int(update.get("index")), {})
                parts = parts_of(candidate.get("content"))
                for part in parts_of(update.get("content")):
                    after_plain_text = parts and parts[-1].keys() == {"text"} and is_text(parts[-1])
                    if after_plain_text and is_text(part):
                        json_data.append_text(parts[-1], "text", part["text"])
                        parts[-1] |= without(part, "text")
                    else:
                        parts.append(part)
                candidate |= update | {"content": {"role": "model", "parts": parts}}
        return message | {"candidates": [candidates[index] for index in sorted(candidates)]}

    def _stream(self, message: Json) -> Iterator[Event]:
        envelope = without(message, "candidates", self.usage_key)
        if _is_blocked(message):
            yield sse.event(without(message, "candidates"))
        for candidate in objects(message.get("candidates")):
            whole = parts_of(candidate.get("content"))
            pieces = (piece for part in whole for piece in gemini_parts.split_part(part))
            contents = [{"role": "model", "parts": [piece]} for piece in pieces]
            for content in contents[:-1]:
                going = {"content": content, "index": candidate.get("index", 0)}
                yield sse.event({"candidates": [going], **envelope})
            last = {"content": contents[-1]} if contents else {}
            yield sse.event(message | {"candidates": [candidate | last]})

    def _fragments(self, payload: Json) -> Iterator[Fragment]:
        for part in _said(payload):
            if is_text(part):
                yield Fragment("text", part, "text")
            yield Fragment("tool", part, "functionCall")

    def _unfinish(self, payload: Json) -> None:
        _candidate(payload).pop("finishReason", None)


def _candidate(message: Json) -> Json:
    return json_data.first_object(message.get("candidates"))


def _said(message: Json) -> list[Json]:
    return parts_of(_candidate(message).get("content"))


def _set_parts(message: Json, parts: list[Json]) -> None:
    content = json_data.object_at(_candidate(message), "content")
    content.pop("parts", None)
    content |= {"role": "model", "parts": parts} if parts else {"role": "model"}


def _is_blocked(message: Json) -> bool:
    return bool(as_object(message.get("promptFeedback")).get("blockReason"))


GEMINI = Gemini()
