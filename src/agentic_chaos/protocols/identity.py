"""What a request asks for, apart from how it is spelled and what differs between attempts."""

import json
import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import parse_qsl, unquote

from agentic_chaos.protocols.call import Call
from agentic_chaos.protocols.json_data import digest

Field = tuple[str, str]

# Fields that say when or how a request was sent, and nothing of what it does.
_PER_ATTEMPT = re.compile(
    r"(?:\A|\.)(?:x[-_])?(?:idempoten\w+[-_]?(?:key|token)|(?:request|trace|span|correlation)[-_]?id"
    r"|nonce|timestamp|ts|(?:sent|created|requested)[-_]?at|attempts?|retry(?:[-_]?count)?)\Z",
    re.IGNORECASE,
)
_CLOCKS = re.compile(
    r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d(?::\d\d(?:[.,]\d+)?)?(?:Z|[+-]\d\d:?\d\d)?"
    r"|\b\d\d?:\d\d:\d\d(?:\.\d+)?|\b1[6-9]\d{8}(?:\d{3}|\.\d+)?\b"
)
_IDS = re.compile(
    r"\b[0-9a-f]{8}(?:-?[0-9a-f]{4}){3}-?[0-9a-f]{12}\b|\b0x[0-9a-f]{8,}|\d{4}-\d\d-\d\d"
    r"|(?<=127\.0\.0\.1:)\d+|(?<=localhost:)\d+"
)


def without_clocks(text: str) -> str:
    return _CLOCKS.sub("<time>", text)


def without_clocks_and_ids(text: str) -> str:
    return _IDS.sub("<id>", without_clocks(text))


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


def fields(call: Call) -> list[Field]:
    """What a tool call says: the segments of its path, then its query and its body."""
    said = [("/", unquote(segment)) for segment in call.route.path.split("/") if segment]
    said += sorted(parse_qsl(call.request.url.partition("?")[2], keep_blank_values=True))
    said += leaves(call.protocol.data())
    return [(path, text) for path, text in said if not _PER_ATTEMPT.search(path)]


def fingerprint(call: Call) -> str:
    """Equal for two attempts at one call."""
    from hashlib import sha256

    if call.kind == "model":
        return sha256(call.request.url.encode(errors="replace") + call.body).hexdigest()[:16]
    return digest([call.request.method, call.route.host, fields(call)], 16)


def signature(call: Call) -> str:
    """Names a call in a schedule. It leaves out ports, ids and clocks, which vary."""
    if call.dialect:
        turns = call.dialect.turns(call.json or {})
        said = [turn.text for turn in turns if turn.role in ("system", "user")]
        said.append(str(len(turns)))
    else:
        said = [text for _, text in fields(call)]
    return digest([call.request.method, call.model, *map(without_clocks_and_ids, said)], 8)


def opening(call: Call) -> str:
    """Tells one conversation from another."""
    turns = call.dialect.turns(call.json or {}) if call.dialect else []
    return next((turn.text for turn in turns if turn.role == "user"), "")
