"""The parts that Gemini's contents are made of, in requests and replies alike."""

from typing import Any

from agentic_chaos.protocols.json_data import Json, as_list, as_object, as_text, objects, spell
from agentic_chaos.protocols.providers.conversation import ToolCall, ToolResult
from agentic_chaos.protocols.providers.cutting import pieces
from agentic_chaos.protocols.providers.history import content_text


def field(holder: Any, name: str) -> Any:
    """Requests may spell a field in snake case, as `name` is, or in camel case."""
    fields = as_object(holder)
    first, *rest = name.split("_")
    return fields.get(first + "".join(map(str.capitalize, rest)), fields.get(name))


def repeated(value: Any) -> list[Any]:
    """A list of one may be sent without its brackets."""
    return [value] if isinstance(value, dict) else as_list(value)


def parts_of(content: Any) -> list[Json]:
    return objects(repeated(as_object(content).get("parts")))


def is_text(part: Json) -> bool:
    return isinstance(part.get("text"), str) and not part.get("thought")


def function_call(part: Json) -> Json:
    return as_object(field(part, "function_call"))


def is_call(part: Json) -> bool:
    return bool(function_call(part))


def _call_id(function: Json) -> str:
    return as_text(function.get("id") or function.get("name"))


def calls_in(parts: list[Json]) -> tuple[ToolCall, ...]:
    return tuple(
        ToolCall(_call_id(call), as_text(call.get("name")), spell(call.get("args", {})))
        for call in filter(None, map(function_call, parts))
    )


def tool_result(answer: Any) -> ToolResult:
    response = as_object(answer).get("response", {})
    fields = as_object(response)
    # A result has to be an object, so SDKs wrap a bare value in one.
    if list(fields) in (["result"], ["output"], ["content"]):
        (response,) = fields.values()
    content = spell(response) + content_text(parts_of(answer))
    return ToolResult(_call_id(as_object(answer)), content, bool(fields.get("error")))


def split_part(part: Json) -> list[Json]:
    if not (is_text(part) and part["text"]):
        return [part]
    *early, last = pieces(part["text"])
    return [*({"text": piece} for piece in early), part | {"text": last}]
