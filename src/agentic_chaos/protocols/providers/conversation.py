"""What every model dialect says, in one vocabulary."""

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
