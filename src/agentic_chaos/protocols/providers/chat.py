"""OpenAI Chat Completions, which Azure and most other providers speak too."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain, repeat
from typing import Any

from agentic_chaos.protocols import json_data, sse
from agentic_chaos.protocols.http import Headers, Response, header
from agentic_chaos.protocols.json_data import Json, as_int, as_object, as_text, objects, without
from agentic_chaos.protocols.providers import conversation
from agentic_chaos.protocols.providers.conversation import ModelReply, Stop, ToolCall, Turn, Usage
from agentic_chaos.protocols.providers.cutting import pieces
from agentic_chaos.protocols.providers.dialect import Dialect, Fragment
from agentic_chaos.protocols.providers.history import content_text
from agentic_chaos.protocols.providers.openai_common import CREATED, OpenAIDialect
from agentic_chaos.protocols.providers.reply_format import payload_of
from agentic_chaos.protocols.providers.request_format import Violation
from agentic_chaos.protocols.sse import Event

_STOPS: dict[str, Stop | None] = {
    "": None,
    "error": None,
    "length": "length",
    "model_length": "length",
    "content_filter": "filter",
}
_REASONS = {None: None, "length": "length", "filter": "content_filter"}
# Some providers repeat these in every delta. All other strings arrive in pieces.
_WHOLE_FIELDS = ("role", "id", "type", "name")
# Ours, in an assembled stream. Clients of hosts that send no chunk without choices expect none.
_USAGE_WITH_ENDING = "usage comes with the last choice"
_ANSWER_FIELDS = ("content", "tool_calls", "function_call", "refusal", "audio")
_NULL_CONTENT = "Invalid value for 'messages[{}].content': expected a string, got null."


class Chat(OpenAIDialect):
    name = "chat"
    path = re.compile(r"(?:/deployments/(?P<model>[^/]+))?/chat/completions/?$")
    choices_key = "choices"
    has_tool_stop = True
    numbers_calls = True
    read_headers = ("user-agent",)

    def plausible(self, body: bytes) -> bool:
        return b'"messages"' in body

    def variant(self, headers: Headers, body: bytes) -> Dialect:
        client = header(headers, "user-agent") or ""
        return _MISTRAL if client.startswith("mistral-client-") else self

    def hosted_writes(self, body: Json) -> bool:
        # LiteLLM's proxy runs these tools itself.
        return any(tool.get("type") == "mcp" for tool in objects(body.get("tools")))

    def violations(self, body: Json) -> Iterator[Violation]:
        asked: list[str] = []
        answered: list[str] = []
        for position, entry in enumerate([*objects(body.get("messages")), {}]):
            if entry.get("role") == "tool":
                call_id = as_text(entry.get("tool_call_id"))
                answered.append(call_id)
                if entry.get("content") is None:
                    yield Violation("null result", _NULL_CONTENT.format(position))
                if 0 < asked.count(call_id) < answered.count(call_id):
                    yield Violation(
                        "repeated result",
                        f"Invalid parameter: Duplicate value for 'tool_call_id' of '{call_id}'.",
                    )
                if call_id not in asked:
                    yield Violation(
                        "unasked result",
                        "Invalid parameter: messages with role 'tool' must be a response to a "
                        "preceeding message with 'tool_calls'.",
                    )
                continue
            if missing := [call_id for call_id in asked if call_id not in answered]:
                yield Violation(
                    "unanswered call",
                    "An assistant message with 'tool_calls' must be followed by tool messages "
                    "responding to each 'tool_call_id'. The following tool_call_ids did not have "
                    f"response messages: {', '.join(missing)}",
                )
            says_nothing = all(entry.get(field) is None for field in _ANSWER_FIELDS)
            if entry.get("role") == "assistant" and says_nothing:
                yield Violation("empty message", _NULL_CONTENT.format(position))
            if entry.get("tool_calls") == []:
                yield Violation(
                    "empty calls",
                    f"Invalid 'messages[{position}].tool_calls': empty array. Expected an array "
                    "with minimum length 1, but got an empty array instead.",
                )
            asked, answered = [call.id for call in _calls(entry)], []

    def opens_tool_call(self, event: Event) -> bool:
        return any(piece.kind == "tool" for piece in self._fragments(payload_of(event)))

    def without_call_index(self, response: Response) -> Response | None:
        message = self.message(response) if self.framing.recognises(response.headers) else None
        if not (message and self._reply(message).tool_calls):
            return None
        return response._replace(body=sse.join(self._stream(message, numbered=False)))

    def _turn(self, entry: Json) -> Turn:
        role, text = entry.get("role"), content_text(entry.get("content"))
        if role in ("tool", "function"):
            call_id = as_text(entry.get("tool_call_id") or entry.get("name"))
            return Turn("tool", results=(conversation.ToolResult(call_id, text),))
        if role == "assistant":
            return Turn("assistant", text or as_text(entry.get("refusal")), _calls(entry))
        return Turn("system" if role in ("system", "developer") else "user", text)

    def _is_reply(self, message: Json) -> bool:
        return isinstance(_choice(message).get("message"), dict)

    def _reply(self, message: Json) -> ModelReply:
        said, usage = _choice(message)["message"], as_object(message.get("usage"))
        cached = as_object(usage.get("prompt_tokens_details")).get("cached_tokens")
        spent = usage.get("prompt_tokens"), usage.get("completion_tokens"), cached
        counts = Usage(*map(as_int, spent))
        stop = _STOPS.get(as_text(_choice(message).get("finish_reason")), "stop")
        text = content_text(said.get("content"))
        if stop == "stop" and as_text(said.get("refusal")) and not (text or _calls(said)):
            text, stop = said["refusal"], "refusal"
        return ModelReply(text, _calls(said), stop, counts if usage else None)

    def _blank(self, call_body: Json, model: str, token: str) -> Json:
        said = {"role": "assistant", "content": None, "refusal": None}
        return {
            "id": f"chatcmpl-{token}",
            "object": "chat.completion",
            "created": CREATED,
            "model": model,
            "choices": [{"index": 0, "message": said, "logprobs": None, "finish_reason": None}],
        }

    def _set_text(self, message: Json, text: str) -> None:
        _choice(message)["message"]["content"] = text or None

    def _set_refusal(self, message: Json, words: str) -> None:
        _choice(message)["message"]["refusal"] = words or None

    def _set_calls(self, message: Json, calls: Sequence[ToolCall]) -> None:
        said = _choice(message)["message"]
        earlier = chain(objects(said.pop("tool_calls", None)), repeat({}))
        if calls:
            said["tool_calls"] = list(map(_tool_call, calls, earlier))

    def _set_stop(self, message: Json, stop: Stop | None, calls: Sequence[ToolCall]) -> None:
        reason = "tool_calls" if calls and stop == "stop" else _REASONS.get(stop, "stop")
        _choice(message)["finish_reason"] = reason

    def _usage(self, usage: Usage) -> Json:
        return {
            "prompt_tokens": usage.input_tokens,
            "completion_tokens": usage.output_tokens,
            "total_tokens": usage.total_tokens,
        }

    def streams_usage(self, call_body: Json) -> bool:
        return bool(as_object(call_body.get("stream_options")).get("include_usage"))

    def _assemble(self, payloads: list[Json]) -> Json:
        message: Json = {}
        choices: dict[int, Json] = {}
        calls: dict[int, list[tuple[int, Json]]] = {}
        for payload in payloads:
            message |= {name: value for name, value in payload.items() if value and name != "error"}
            if payload.get("usage"):
                message[_USAGE_WITH_ENDING] = bool(payload.get("choices"))
            for update in objects(payload.get("choices")):
                index, delta = as_int(update.get("index")), as_object(update.get("delta"))
                choice = choices.setdefault(index, {"index": index, "message": {}})
                choice |= {k: v for k, v in without(update, "delta", "message").items() if v}
                _merge(choice["message"], without(delta, "tool_calls"))
                for part in objects(delta.get("tool_calls")):
                    _merge(_call_of(part, calls.setdefault(index, [])), without(part, "index"))
        for index, known in calls.items():
            choices[index]["message"]["tool_calls"] = [call for _, call in known]
        in_order = [choices[index] for index in sorted(choices)]
        return message | {"object": "chat.completion", "choices": in_order}

    def _stream(self, message: Json, *, numbered: bool = True) -> Iterator[Event]:
        envelope = without(message, "choices", "usage", _USAGE_WITH_ENDING)
        envelope["object"] = "chat.completion.chunk"
        usage = {"usage": message["usage"]} if message.get("usage") else {}
        together = message.get(_USAGE_WITH_ENDING)
        for choice in message["choices"]:
            going = {"index": choice["index"], "finish_reason": None}
            for delta in self._deltas(choice["message"], numbered):
                yield sse.event({**envelope, "choices": [{**going, "delta": delta}]})
            if choice.get("finish_reason"):
                ending: Json = without(choice, "message") | {"delta": {}}
                yield sse.event({**envelope, "choices": [ending], **(usage if together else {})})
        if usage and not together:
            yield sse.event({**envelope, "choices": [], **usage})
        if _choice(message).get("finish_reason"):
            yield sse.event("[DONE]")

    def _deltas(self, said: Json, numbered: bool) -> Iterator[Json]:
        content: Any = said.get("content")
        yield without(said, "tool_calls") | {"content": "" if isinstance(content, str) else content}
        yield from ({"content": piece} for piece in pieces(as_text(content)))
        for index, call in enumerate(objects(said.get("tool_calls"))):
            # Servers that give no index send each call whole.
            parts = [{"index": index, **part} for part in self._call_parts(call)]
            yield from ({"tool_calls": [part]} for part in (parts if numbered else [call]))

    def _call_parts(self, call: Json) -> Iterator[Json]:
        function = as_object(call.get("function"))
        yield call | ({"function": function | {"arguments": ""}} if function else {})
        for piece in pieces(json_data.spell(function.get("arguments", ""))):
            yield {"function": {"arguments": piece}}

    def _fragments(self, payload: Json) -> Iterator[Fragment]:
        choice = _choice(payload)
        if not choice.get("index"):
            delta = as_object(choice.get("delta"))
            yield Fragment("text", delta, "content")
            for place, call in enumerate(objects(delta.get("tool_calls"))):
                function = as_object(call.get("function"))
                yield Fragment("tool", function, "arguments", as_int(call.get("index", place)))

    def _unfinish(self, payload: Json) -> None:
        _choice(payload)["finish_reason"] = None
        payload.pop("usage", None)


class _Mistral(Chat):
    """Mistral's SDKs reject a reply with no usage, and a piece of a tool call."""

    usage_optional = False
    marks_refusals = False
    marks_filters = False

    def streams_usage(self, call_body: Json) -> bool:
        return True

    def _blank(self, call_body: Json, model: str, token: str) -> Json:
        return super()._blank(call_body, model, token) | {"usage": self._usage(Usage(0, 0))}

    def _stream(self, message: Json, *, numbered: bool = True) -> Iterator[Event]:
        return super()._stream(message | {_USAGE_WITH_ENDING: True}, numbered=numbered)

    @property
    def has_empty_chunks(self) -> bool:
        return False

    def _call_parts(self, call: Json) -> Iterator[Json]:
        yield call


def _choice(message: Json) -> Json:
    return json_data.first_object(message.get("choices"))


def _calls(said: Json) -> tuple[ToolCall, ...]:
    def read(call: Json) -> ToolCall:
        function = as_object(call.get("function") or call.get("custom"))
        arguments = json_data.spell(function.get("arguments", function.get("input", "")))
        return ToolCall(as_text(call.get("id")), as_text(function.get("name")), arguments)

    return tuple(map(read, objects(said.get("tool_calls"))))


def _tool_call(call: ToolCall, earlier: Json) -> Json:
    kind, field = ("custom", "input") if earlier.get("custom") else ("function", "arguments")
    function = as_object(earlier.get(kind)) | {"name": call.name, field: call.arguments}
    return earlier | {"id": call.id, "type": kind, kind: function}


def _call_of(part: Json, known: list[tuple[int, Json]]) -> Json:
    """The call that a streamed part belongs to, added to `known` if the part begins it.

    Some servers give parallel calls one index, or none, and some give them no id.
    """
    index, function = as_int(part.get("index")), as_object(part.get("function"))
    for call in [call for place, call in known if place == index][-1:]:
        so_far = as_text(as_object(call.get("function")).get("arguments"))
        named = function.get("name")
        renamed = named and part.get("id") and call.get("id") not in (None, "", part["id"])
        restarted = named and function.get("arguments") and json_data.loads(so_far) is not None
        if not (renamed or restarted):
            return call
    known.append((index, {}))
    return known[-1][1]


def _merge(whole: Json, delta: Json) -> None:
    for name, value in delta.items():
        if isinstance(value, dict):
            _merge(json_data.object_at(whole, name), value)
        elif isinstance(value, list):
            whole[name] = json_data.as_list(whole.get(name)) + value
        elif isinstance(value, str) and name not in _WHOLE_FIELDS:
            json_data.append_text(whole, name, value)
        elif not whole.get(name):
            whole[name] = value


CHAT = Chat()
_MISTRAL = _Mistral()
