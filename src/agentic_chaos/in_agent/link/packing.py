"""Steps and HTTP messages as JSON objects: a "type", and the record's own fields by name."""

from typing import Any, get_args

from agentic_chaos.protocols.http import Head, Request, Response
from agentic_chaos.protocols.steps import Step

_NAMES = {record: record.__name__.lower() for record in (*get_args(Step), Request, Head, Response)}
_RECORDS = {name: record for record, name in _NAMES.items()}
_FOREVER = float("inf")
_DURATIONS = ("seconds", "limit")
"""JSON has no infinity, so in these fields null stands for it."""


def pack(value: Any) -> Any:
    if type(value) not in _NAMES:
        return None if value == _FOREVER else value
    return dict(zip(value._fields, map(pack, value), strict=True), type=_NAMES[type(value)])


def unpack(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    fields = {name: _field(name, item) for name, item in value.items() if name != "type"}
    return _RECORDS[value["type"]](**fields)


def _field(name: str, value: Any) -> Any:
    if name == "headers":
        return list(map(tuple, value))
    if name in ("stack", "via"):
        return tuple(value)
    return _FOREVER if value is None and name in _DURATIONS else unpack(value)
