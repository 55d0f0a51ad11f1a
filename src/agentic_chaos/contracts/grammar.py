"""The text of a contract spec: `name:arg,key=value`, with `|` between the items of a list.

A value in JSON's double quotes may hold any character.
"""

import json
import re
from collections.abc import Mapping, Sequence

_QUOTED = r'"(?:[^"\\]|\\.)*"'
_KEY = re.compile(r"([A-Za-z_][\w-]*)\s*=(.*)", re.DOTALL)
_BARE = re.compile(r'[^\s,|="](?:[^,|="]*[^\s,|="])?')


def read(spec: str) -> tuple[str, list[tuple[str | None, str]]]:
    """The name, and each argument as its key (None if positional) and its value's text."""
    name, _, rest = spec.partition(":")
    arguments: list[tuple[str | None, str]] = []
    for argument in _split(rest, ","):
        keyed = _KEY.fullmatch(argument)
        arguments.append((keyed[1], keyed[2].strip()) if keyed else (None, argument))
    return name.strip(), arguments


def read_string(text: str) -> str:
    return str(json.loads(text)) if re.fullmatch(_QUOTED, text) else text


def read_list(text: str) -> list[str]:
    return [read_string(item) for item in _split(text, "|")]


def read_boolean(text: str) -> bool:
    if text.lower() in ("1", "true", "yes", "on"):
        return True
    if text.lower() in ("0", "false", "no", "off"):
        return False
    raise ValueError(text)


def write(name: str, positional: Sequence[object], named: Mapping[str, object]) -> str:
    arguments = [*map(_write_value, positional)]
    arguments += [f"{key}={_write_value(value)}" for key, value in named.items()]
    return f"{name}:{','.join(arguments)}" if arguments else name


def _write_value(value: object) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, str):
        return value if _BARE.fullmatch(value) and value.isprintable() else json.dumps(value)
    if isinstance(value, list | tuple):
        return "|".join(map(_write_value, value))
    return repr(value).removesuffix(".0")


def _split(text: str, separator: str) -> list[str]:
    parts = re.findall(f"(?:{_QUOTED}|[^{separator}])+", text)
    return [part.strip() for part in parts if part.strip()]
