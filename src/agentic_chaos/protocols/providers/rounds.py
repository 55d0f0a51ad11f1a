"""What came of the tool calls in a conversation."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from agentic_chaos.protocols.json_data import loads
from agentic_chaos.protocols.providers.conversation import ToolCall, ToolResult, Turn

# An error announces itself early. Further on, the same words are more likely to be content.
_OPENING_CHARACTERS = 200
_ERROR_WORDS = re.compile(
    r"(?:(?<!no )\berror|(?-i:Error)|exception|timeout)\b(?!['\"]?: (?:none|null|false))"
    r"|\b(?:traceback|failed|failure|invalid|malformed|timed out|not found|unknown tool"
    r"|no such tool|not a valid|bad gateway|unavailable|too many requests|try again"
    r"|connection (?:aborted|closed|refused|reset)"
    r"|(?:answered|http|status(?: code)?):? [45]\d\d)\b",
    re.IGNORECASE,
)


class CallResult(NamedTuple):
    call: ToolCall
    content: str
    failed: bool
    flagged: bool = False
    """The agent marked it as an error."""


def rounds(turns: Sequence[Turn]) -> Iterator[tuple[Turn, list[CallResult]]]:
    """Each assistant turn, with the outcomes of its calls."""
    starts = [position for position, turn in enumerate(turns) if turn.role == "assistant"]
    for start, end in zip(starts, [*starts[1:], len(turns)], strict=False):
        # Ids may repeat, and Gemini may have none, so equal ids pair up in order.
        answers: dict[str, list[ToolResult]] = {}
        results = [result for turn in turns[start:end] for result in turn.results]
        for result in results:
            answers.setdefault(result.call_id, []).append(result)
        outcomes = []
        for place, call in enumerate(turns[start].tool_calls):
            matching = answers.get(call.id, answers.get(call.name, results[place : place + 1]))
            if matching:
                result = matching.pop(0)
                failed = result.is_error or reads_as_error(result.content)
                outcomes.append(CallResult(call, result.content, failed, result.is_error))
        yield turns[start], outcomes


def reads_as_error(content: str) -> bool:
    value = loads(content)
    if isinstance(value, dict):
        return (
            any(value.get(name) for name in ("error", "errors", "is_error", "isError", "exit_code"))
            or any(value.get(name) is False for name in ("ok", "success"))
            or value.get("status") in ("error", "failed")
        )
    return not isinstance(value, list) and bool(_ERROR_WORDS.search(content[:_OPENING_CHARACTERS]))
