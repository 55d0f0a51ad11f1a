"""A request reduced to what it asks, so that a trial's can be matched with a recorded one."""

import json
import re
from collections import Counter
from functools import lru_cache
from hashlib import sha1
from typing import NamedTuple

from agentic_chaos.chaos.attempt import history_error
from agentic_chaos.protocols.call import Call
from agentic_chaos.protocols.identity import (
    Field,
    fields,
    leaves,
    without_clocks,
    without_clocks_and_ids,
)
from agentic_chaos.protocols.json_data import loads
from agentic_chaos.protocols.providers.conversation import ToolCall
from agentic_chaos.recording.noise import Noise
from agentic_chaos.support.redact import MASK, Redactor

# A retry may well change these, and still asks the same question.
_TUNING = re.compile(
    r"(?:generationConfig\.)?(?:max_?\w*tokens|temperature|top_?[pk]|seed|user|metadata|store"
    r"|stream_options|prompt_cache\w*|safety_identifier|previous_response_id|conversation)(?:\.|\Z)",
    re.IGNORECASE,
)
_LOOPBACK_PORT = re.compile(r"\A(?:127\.0\.0\.1|localhost|\[::1\])(?::\d+)?\Z")
_NUMBERED_SEGMENT = re.compile(r"/[^/]*\d[^/]*")
# A prompt's clock may stand still through calibration, and move on during the search.
_MINUTE = re.compile(r"\b\d\d?:\d\d\b(?: ?[AP]M\b)?")
_MAX_CACHED = 50_000


class Shape(NamedTuple):
    exact: bytes
    """Equal only for the very same bytes."""
    key: str
    """Equal for requests that differ only in noise, ids and spelling."""
    endpoint: str
    parts: tuple[bytes, ...]
    """A digest of each field. For a model: its settings, then each item of its conversation."""
    newest: int
    """How many of the last parts follow the model's latest turn."""
    history_error: str | None

    def items(self) -> frozenset[tuple[bytes, int]]:
        """The parts as a set, repeats told apart."""
        counts = Counter(self.parts)
        return frozenset((part, n) for part, count in counts.items() for n in range(count))


class Shaper:
    """Trials send the same bytes over and over, so nearly every answer comes from a cache."""

    def __init__(self, noise: Noise, redactor: Redactor, stored: bool) -> None:
        """A `stored` recording has lost whatever stood in a field named like a credential."""
        self._stored = stored
        self._noise = noise
        self._redactor = redactor
        self._shapes: dict[bytes, Shape] = {}
        self._part = lru_cache(_MAX_CACHED)(self._digest_part)

    def shape(self, call: Call) -> Shape:
        request = call.request
        opening = f"{request.method} {request.url} ".encode(errors="replace")
        exact = sha1(opening + (call.body or request.body), usedforsecurity=False).digest()
        if (known := self._shapes.get(exact)) is not None:
            return known
        endpoint = _endpoint(call)
        said, newest = _conversation(call) if call.dialect else (_tool_fields(call), 0)
        parts = tuple(self._part(endpoint, path, text) for path, text in said)
        key = sha1(b"".join(parts) + self._part(endpoint, "", ""), usedforsecurity=False)
        shape = Shape(exact, key.hexdigest()[:16], endpoint, parts, newest, history_error(call))
        if len(self._shapes) >= _MAX_CACHED:
            self._shapes.clear()
        self._shapes[exact] = shape
        return shape

    def places(self, call: Call) -> list[Field]:
        """Each field as `Noise` sees it."""
        endpoint = _endpoint(call)
        said = _conversation(call)[0] if call.dialect else _tool_fields(call)
        return [self._place(endpoint, path, text) for path, text in said]

    def _place(self, endpoint: str, path: str, text: str) -> Field:
        lost = self._stored and self._redactor.names_secret(path)
        text = MASK if lost else self._redactor.text(text)
        # Ids tell one tool call from another, but only decorate a prompt.
        masked = without_clocks_and_ids(text) if endpoint == "model" else without_clocks(text)
        if endpoint == "model" and path in ("system", "user"):
            masked = _MINUTE.sub("<time>", masked)
        return f"{self._redactor.text(endpoint)} {path}", masked

    def _digest_part(self, endpoint: str, path: str, text: str) -> bytes:
        place, masked = self._place(endpoint, path, text)
        quiet = f"{place}\0{self._noise.quieten(place, masked)}"
        return sha1(quiet.encode(errors="replace"), usedforsecurity=False).digest()


def host_of(call: Call) -> str:
    """Local servers get a new port from run to run."""
    return _LOOPBACK_PORT.sub("loopback", call.route.host)


def _endpoint(call: Call) -> str:
    if call.dialect:
        return "model"
    return (
        f"{call.protocol.operation} {host_of(call)}{_NUMBERED_SEGMENT.sub('/*', call.route.path)}"
    )


def _tool_fields(call: Call) -> list[Field]:
    return [(f"/{n}" if path == "/" else path, text) for n, (path, text) in enumerate(fields(call))]


def _conversation(call: Call) -> tuple[list[Field], int]:
    """Each tool result is one item, together with the call that it answers. Ids are left out."""
    assert call.dialect is not None
    body = call.json or {}
    settings = [
        f"{path}={text}"
        for path, text in leaves(call.dialect.settings(body))
        if not _TUNING.match(path)
    ]
    said = [("route", f"{call.label} {call.streamed}"), ("settings", "\n".join(settings))]
    asked: dict[str, list[ToolCall]] = {}
    latest_turn = 0
    for turn in call.dialect.turns(body):
        if turn.role == "assistant":
            latest_turn = len(said)
        for tool_call in turn.tool_calls:
            asked.setdefault(tool_call.id, []).append(tool_call)
        for result in turn.results:
            calls = asked.get(result.call_id)
            question = _spell(*calls.pop(0)[1:]) if calls else ""
            said.append(("tool", f"{question} {result.is_error} {result.content}"))
        # A model words "let me look that up" anew each time.
        if turn.text and not turn.tool_calls:
            said.append((turn.role, turn.text))
    return said, len(said) - latest_turn if latest_turn else 1


@lru_cache(256)  # Each request of a conversation repeats all of its earlier calls.
def _spell(name: str, arguments: str) -> str:
    value = loads(arguments)
    return name + (arguments if value is None else json.dumps([*leaves(value)]))
