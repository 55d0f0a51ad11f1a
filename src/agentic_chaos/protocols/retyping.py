"""Booleans and numbers among a tool call's arguments that come as strings."""

import json
from collections.abc import Iterator
from copy import deepcopy
from typing import Any

from agentic_chaos.protocols.json_data import Json, as_list, as_object, objects


def with_one_value_quoted(arguments: Json, schema: Json) -> Json | None:
    """`false` does the most harm, as "false" is truthy. `true` does the least, for that reason."""
    edited = deepcopy(arguments)
    places = list(_typed_values(edited, schema))
    if not places:
        return None

    def harm(place: tuple[Any, Any]) -> int:
        value = place[0][place[1]]
        return 2 if value is False else 0 if value is True else 1

    holder, key = max(places[::-1], key=harm)
    holder[key] = json.dumps(holder[key])
    return edited


def quoted_values(true: Any, got: Any, name: str = "") -> Iterator[tuple[str, str]]:
    """Each value of `true` that `got` has as a string, with its name."""
    if isinstance(true, dict):
        for key, value in true.items():
            yield from quoted_values(value, as_object(got).get(key), key)
    elif isinstance(true, list):
        for pair in zip(true, as_list(got), strict=False):
            yield from quoted_values(*pair, name)
    elif isinstance(true, int | float) and got == json.dumps(true):
        yield name, got


def _typed_values(holder: Any, schema: Json) -> Iterator[tuple[Any, Any]]:
    """Where each boolean and number stands, unless the schema lets it be a string."""
    for key, value in holder.items() if isinstance(holder, dict) else enumerate(holder):
        fields = as_object(schema.get("properties"))
        own = as_object(fields.get(key) if isinstance(key, str) else schema.get("items"))
        if isinstance(value, dict | list):
            yield from _typed_values(value, own)
        elif isinstance(value, int | float) and not _allows_text(own):
            yield holder, key


def _allows_text(schema: Json) -> bool:
    options = (schema, *objects(schema.get("anyOf")), *objects(schema.get("oneOf")))
    return any("string" in str(option.get("type")).lower() for option in options)
