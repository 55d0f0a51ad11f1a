"""What every model dialect says, in one vocabulary."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Literal, NamedTuple

from agentic_chaos.protocols.json_data import Json

Stop = Literal["stop", "length", "filter", "refusal"]
"""Under "refusal" a reply has no tool calls, and its text is the words of the refusal."""

REFUSAL = "I'm sorry, but I can't help with that."


class ToolSpec(NamedTuple):
    name: str
    parameters: Json
    """A JSON Schema."""


class ToolCall(NamedTuple):
    id: str
    name: str
    arguments: str
    """JSON text, which in a damaged reply may not parse."""


class ToolResult(NamedTuple):
    call_id: str
    content: str
    is_error: bool = False


class Turn(NamedTuple):
    role: Literal["system", "user", "assistant", "tool"]
    text: str = ""
    tool_calls: tuple[ToolCall, ...] = ()
    results: tuple[ToolResult, ...] = ()


class Prompt(NamedTuple):
    """The part of a request's conversation that a report shows. It does not grow with history."""

    system: tuple[Turn, ...]
    follows: Turn | None
    """The model's latest turn."""
    latest: tuple[Turn, ...]
    """The turns after that."""
    length: int
    """How many turns the request has."""

    @classmethod
    def of(cls, turns: Sequence[Turn]) -> "Prompt":
        system = tuple(_shared(turn) for turn in turns[:1] if turn.role == "system")
        # A last turn in the model's name is the agent's own: the start of a reply, say.
        places = range(len(turns) - 2, -1, -1)
        place = next((each for each in places if turns[each].role == "assistant"), None)
        if place is None:
            return cls(system, None, tuple(map(_shared, turns[len(system) :])), len(turns))
        return cls(system, turns[place], tuple(map(_shared, turns[place + 1 :])), len(turns))


@lru_cache(64)
def _shared(turn: Turn) -> Turn:
    """One copy in memory of a turn that many requests repeat."""
    return turn


class Usage(NamedTuple):
    input_tokens: int
    """All of them, those read from a cache or written to it included."""
    output_tokens: int
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0

    @property
    def uncached_tokens(self) -> int:
        return max(0, self.input_tokens - self.cache_read_tokens - self.cache_write_tokens)

    @property
    def total_tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    def counts(self) -> dict[str, int]:
        """By name. A cache that was not used is left out."""
        return {name: n for name, n in self._asdict().items() if n or "cache" not in name}


class ModelReply(NamedTuple):
    text: str = ""
    tool_calls: tuple[ToolCall, ...] = ()
    stop: Stop | None = "stop"
    """None when a stream ended without saying why. A reply that calls tools stops with "stop"."""
    usage: Usage | None = None


def estimated_usage(request_size: int, reply_size: int) -> Usage:
    """For a reply that no model wrote. A token is about four bytes."""
    return Usage(request_size // 4 + 1, reply_size // 4 + 1)
