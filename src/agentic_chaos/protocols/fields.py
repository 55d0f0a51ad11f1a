"""What a request or reply says, as a flat list of named values."""

import json
from collections.abc import Iterator
from typing import Any
from urllib.parse import parse_qsl, unquote

from agentic_chaos.protocols.call import Call
from agentic_chaos.protocols.http import Response
from agentic_chaos.protocols.json_data import loads

Field = tuple[str, str]
"""A value's dotted path, which is empty for prose, and its text."""


def leaves(value: Any, path: str = "") -> Iterator[Field]:
    """Every scalar of a JSON value, with the keys that lead to it. 100 and 100.0 are one."""
    if isinstance(value, dict):
        for name in sorted(value):
            yield from leaves(value[name], f"{path}.{name}" if path else name)
    elif isinstance(value, list):
        for item in value:
            yield from leaves(item, path)
    elif isinstance(value, str):
        yield path, value
    else:
        whole = isinstance(value, float) and value.is_integer()
        yield path, json.dumps(int(value) if whole else value)


def request_fields(call: Call) -> list[Field]:
    """The segments of a tool call's path, as "/0" and so on, then its query and its body."""
    segments = filter(None, call.route.path.split("/"))
    said = [(f"/{number}", unquote(segment)) for number, segment in enumerate(segments)]
    said += sorted(parse_qsl(call.request.url.partition("?")[2], keep_blank_values=True))
    return [*said, *leaves(call.protocol.data())]


def reply_fields(call: Call, response: Response | None) -> list[Field]:
    """A model's text and arguments, or a tool's result. Text that holds JSON is opened."""
    if response is None:
        return []
    if call.dialect is None:
        found = leaves(call.protocol.result(response))
    elif reply := call.dialect.read(response):
        found = iter(
            [("", reply.text), *((each.name, each.arguments) for each in reply.tool_calls)]
        )
    else:
        return []
    return [field for path, text in found if text for field in leaves(opened(text), path)]


def opened(text: str) -> Any:
    """The JSON object or array that `text` holds, or else `text`."""
    return (loads(text) or text) if text.lstrip().startswith(("{", "[")) else text
