"""Reading what a Python value says: a string, a message, or an SDK's response object."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from agentic_chaos.chaos.faults.damage import REPLY_FIELDS, stored_field

_TEXT_FIELDS = ("content", "text")
_TOOL_CALL_FIELDS = ("tool_calls", "function", "function_call")
_ARGUMENT_FIELDS = ("arguments", "input", "args")
# Deeper than any SDK's reply. It also ends the walk of a value that holds itself.
_MAX_DEPTH = 8


def text_of(value: Any) -> str:
    """Its own text, else that of the messages and tool calls inside it, else its `str`."""
    if value is None or isinstance(value, str):
        return value or ""
    own = [getattr(value, name, None) for name in _TEXT_FIELDS]
    own += map(value.get, _TEXT_FIELDS) if isinstance(value, dict) else ()
    for text in own:
        if isinstance(text, str):
            return text
    inner = list(_inner_texts(value, _MAX_DEPTH))
    return "\n".join(filter(None, inner)) if inner else str(value)


def clean_copy(result: Any) -> Any:
    """What `result` says now, safe from a fault that edits it in place."""
    from copy import deepcopy

    with suppress(Exception):
        return deepcopy(result)
    return text_of(result)


def _inner_texts(value: Any, depth: int) -> Iterator[str]:
    for name in (*REPLY_FIELDS, *_TOOL_CALL_FIELDS) if depth else ():
        item = stored_field(value, name)
        if isinstance(item, str) and name in _TEXT_FIELDS:
            yield item
        elif item is not None:
            for part in item if isinstance(item, list | tuple) else [item]:
                yield from _tool_call(part) or _inner_texts(part, depth - 1)


def _tool_call(part: Any) -> list[str]:
    name = stored_field(part, "name")
    given = (stored_field(part, field) for field in _ARGUMENT_FIELDS)
    return [f"{name}({arguments})" for arguments in given if name and arguments is not None]
