"""Which call a request is, apart from how it is spelled. Attempts at one call share a key."""

import json
import re
from collections import Counter
from functools import lru_cache
from hashlib import sha1
from typing import NamedTuple

from agentic_chaos.protocols.call import Call
from agentic_chaos.protocols.fields import Field, leaves, request_fields
from agentic_chaos.protocols.fresh import without_clocks
from agentic_chaos.protocols.json_data import loads
from agentic_chaos.protocols.providers.conversation import Prompt, ToolCall, ToolResult, Turn

# A retry may well change these settings of a model, and still asks the same question.
_TUNING = re.compile(
    r"(?:generationConfig\.)?(?:max_?\w*tokens|temperature|top_?[pk]|seed|user|metadata|store"
    r"|stream_options|prompt_cache\w*|safety_identifier)(?:\.|\Z)",
    re.IGNORECASE,
)
_NUMBERED_SEGMENT = re.compile(r"/[^/]*\d[^/]*")
_ABOUT_THE_ATTEMPT = re.compile(
    r"^(?:accept|content-|transfer-|proxy-|sec-|if-|mcp-|x-stainless-|amz-sdk-|x-amzn?-(?!target))"
    r"|^(?:host|connection|keep-alive|te|expect|user-agent|baggage|cache-control|newrelic|b3)$"
    r"|auth|cookie|token|key$|sig|digest|nonce|jwt|dpop|csrf|xsrf|session|date|time|sent|start"
    r"|deadline|retr|attempt|tries|idempot|repeatab|request-?id|req-?id|correlat|invocation"
    r"|trac|span|parent|sampl|telemetry|forwarded"
)
MODEL = "model"
OPERATION_HEADERS = ("x-amz-target", "soapaction")
"""These say what a call does, where every operation has one URL."""


class Identity(NamedTuple):
    key: str
    endpoint: str
    """The method, host and form of the path, or the MCP tool. `MODEL` for any model call."""
    fields: tuple[Field, ...]
    """A tool call's data. For a model: its settings, then each item of its conversation."""
    parts: tuple[bytes, ...]
    """A digest of each field."""
    newest: int
    """How many of the last parts follow the model's latest turn."""
    history_error: str | None
    prompt: Prompt | None = None
    """For a model, as it was sent."""

    @property
    def turns(self) -> tuple[str, ...]:
        spoken = self.fields[2:] if self.endpoint == MODEL else ()
        return tuple(text for role, text in spoken if role != "system")

    def items(self) -> frozenset[tuple[bytes, int]]:
        """The parts as a set, repeats told apart."""
        counts = Counter(self.parts)
        return frozenset((part, n) for part, count in counts.items() for n in range(count))


class Identifier:
    """Compares calls within one run. A subclass may set aside what differs between runs."""

    def __init__(self, cached_parts: int = 256) -> None:
        # Each request of a conversation repeats all of its earlier turns.
        self._part = lru_cache(cached_parts)(self._read_part)

    def identify(self, call: Call) -> Identity:
        endpoint = self.endpoint(call)
        turns = call.dialect.turns(call.json or {}) if call.dialect else []
        said, newest = _conversation(call, turns) if call.dialect else (self.tool_fields(call), 0)
        read = [self._part(endpoint, path, text) for path, text in [*said, ("", "")]]
        fields, parts = zip(*read, strict=True)
        key = sha1(b"".join(parts), usedforsecurity=False).hexdigest()[:16]
        rejection = call.dialect.history_error(call.json or {}) if call.dialect else None
        prompt = Prompt.of(turns) if call.dialect else None
        return Identity(key, endpoint, fields[:-1], parts[:-1], newest, rejection, prompt)

    def endpoint(self, call: Call) -> str:
        if call.dialect:
            return MODEL
        path = _NUMBERED_SEGMENT.sub("/*", call.route.path)
        return f"{call.protocol.operation} {self.host(call)}{path}"

    def host(self, call: Call) -> str:
        return call.route.host

    def tool_fields(self, call: Call) -> list[Field]:
        headers = sorted((name.lower(), value) for name, value in call.request.headers)
        return request_fields(call) + [pair for pair in headers if self.is_data(pair[0])]

    def is_data(self, header: str) -> bool:
        """A header of the service's own may say whom a call is for, as `X-Tenant-Id` does."""
        return not _ABOUT_THE_ATTEMPT.search(header)

    def normalise(self, endpoint: str, path: str, text: str) -> str:
        """`text` without what may differ between two attempts."""
        return without_clocks(text) if path in ("system", "user") and endpoint == MODEL else text

    def _read_part(self, endpoint: str, path: str, text: str) -> tuple[Field, bytes]:
        plain = self.normalise(endpoint, path, text)
        spelled = f"{endpoint} {path}\0{plain}".encode(errors="replace")
        return (path, plain), sha1(spelled, usedforsecurity=False).digest()


identify = Identifier().identify


def _conversation(call: Call, turns: list[Turn]) -> tuple[list[Field], int]:
    """Each tool result is one item, together with the call that it answers. Ids are left out."""
    assert call.dialect is not None
    body = call.json or {}
    call.dialect.follow(body)
    tuning = tuple(f"{name}." for name in (*call.dialect.tuning_fields, *call.dialect.link_keys))
    settings = [
        f"{path}={text}"
        for path, text in leaves(call.dialect.settings(body))
        if not (_TUNING.match(path) or f"{path}.".startswith(tuning))
    ]
    said = [("route", f"{call.label} {call.streamed}"), ("settings", "\n".join(settings))]
    asked: dict[str, list[ToolCall]] = {}
    latest_turn = 0
    for turn in turns:
        if turn.role == "assistant":
            latest_turn = len(said)
        for tool_call in turn.tool_calls:
            asked.setdefault(tool_call.id, []).append(tool_call)
        for result in turn.results:
            calls = asked.get(result.call_id)
            said.append(("tool", result_item(calls.pop(0) if calls else None, result)))
        # A model words "let me look that up" anew each time.
        if turn.text and not turn.tool_calls:
            said.append((turn.role, turn.text))
    return said, len(said) - latest_turn if latest_turn else 1


def result_item(asked: ToolCall | None, result: ToolResult) -> str:
    question = _spell(*asked[1:]) if asked else ""
    return f"{question} {result.is_error} {result.content}"


@lru_cache(4096)  # Each request of a conversation repeats all of its earlier calls.
def _spell(name: str, arguments: str) -> str:
    value = loads(arguments)
    return name + (arguments if value is None else json.dumps([*leaves(value)]))
