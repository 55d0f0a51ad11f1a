"""Steps and HTTP messages as the plain data that frames carry."""

from typing import Any, get_args

from agentic_chaos.protocols.http import Head, Request, Response
from agentic_chaos.protocols.steps import Step

_RECORDS = {record.__name__: record for record in (*get_args(Step), Request, Head, Response)}


def pack(value: Any) -> Any:
    """Records become one-key dicts. Subclasses, such as enums, become their base type."""
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, tuple):
        items = tuple(map(pack, value))
        return {type(value).__name__: items} if type(value).__name__ in _RECORDS else items
    if isinstance(value, list):
        return list(map(pack, value))
    return int(value) if isinstance(value, int) else value


def unpack(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    ((name, fields),) = value.items()
    return _RECORDS[name](*map(unpack, fields))
