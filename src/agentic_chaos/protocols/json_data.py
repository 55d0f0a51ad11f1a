"""Reading JSON that may have any shape. What is not as expected reads as empty."""

import json
from collections.abc import Callable
from typing import Any

from agentic_chaos.protocols.http import Headers, Response

Json = dict[str, Any]

# Far deeper than any schema, and shallow enough to copy or walk recursively.
MAX_JSON_DEPTH = 200


def loads(source: bytes | str) -> Any:
    """The value that `source` spells, or None if it is not JSON or is nested past the limit."""
    try:
        value = json.loads(source)
    except (ValueError, RecursionError):
        return None
    level = [value]
    for _ in range(MAX_JSON_DEPTH + 1):
        containers = [item for item in level if type(item) is dict or type(item) is list]
        if not containers:
            return value
        level = [x for item in containers for x in (item.values() if type(item) is dict else item)]
    return None


def load_object(source: bytes | str) -> Json | None:
    value = loads(source)
    return value if isinstance(value, dict) else None


def dumps(value: Any) -> bytes:
    """Compact and ASCII, so lone surrogates and Unicode line separators travel safely."""
    return json.dumps(value, separators=(",", ":")).encode()


def spell(value: Any) -> str:
    """A string as it is, and any other value as JSON text."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def digest(value: Any, length: int = 12) -> str:
    from hashlib import sha256

    return sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:length]


def json_response(status: int, value: Any, headers: Headers | None = None) -> Response:
    return Response(status, [("content-type", "application/json"), *(headers or ())], dumps(value))


def as_object(value: Any) -> Json:
    return value if isinstance(value, dict) else {}


def as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else ""


def as_int(value: Any) -> int:
    return value if type(value) is int else 0


def objects(value: Any) -> list[Json]:
    return [item for item in as_list(value) if isinstance(item, dict)]


def first_object(value: Any) -> Json:
    return next(iter(objects(value)), {})


def without(value: Json, *names: str) -> Json:
    return {name: item for name, item in value.items() if name not in names}


def object_at(holder: Json, name: str) -> Json:
    """The object `holder[name]`, put there first if there is none."""
    holder[name] = as_object(holder.get(name))
    return as_object(holder[name])


def append_text(holder: Json, name: str, text: Any) -> None:
    holder[name] = as_text(holder.get(name)) + as_text(text)


def replace_among(items: Any, is_old: Callable[[Json], bool], new: list[Json]) -> list[Json]:
    """`items` with `new` in the places of the old ones, in order, and any more at the end."""
    waiting = iter(new)
    placed = [next(waiting, None) if is_old(item) else item for item in objects(items)]
    return [*(item for item in placed if item is not None), *waiting]
