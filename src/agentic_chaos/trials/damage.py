"""Whether a write takes its arguments from a reply that a fault damaged."""

import re
from collections.abc import Iterable, Sequence
from itertools import zip_longest

from agentic_chaos.chaos.attempt import Attempt, read_reply
from agentic_chaos.protocols.call import Call
from agentic_chaos.protocols.http import Response
from agentic_chaos.protocols.identity import fields, leaves, opening
from agentic_chaos.protocols.json_data import loads
from agentic_chaos.protocols.providers.conversation import ModelReply, ToolCall

# A string, perhaps unfinished, that is not a key; or a bare value.
_JSON_TOKEN = re.compile(r'"((?:[^"\\]|\\.)*)(?:"(\s*:)?|\\?\Z)|([\w.+-]+)')
_WORD = re.compile(r"[a-z]{3,}")
_COMMON_WORDS = frozenset({"api", "get", "set", "mcp", "post", "tool", "create", "send"})


def damaged_source(write: Call, earlier: Sequence[Attempt], *, differs: bool) -> Attempt | None:
    """The damaged reply that explains what `write` says, if one does.

    `differs` says that the write is known not to be the one that a clean run makes.
    """
    said = _values(text for _, text in fields(write))
    superseded: set[int] = set()
    for attempt in reversed(earlier):
        if attempt.ended is None and attempt.fault is None:
            continue
        if attempt.call.kind == "tool":
            if attempt.damaged and said & _invented_by(attempt):
                return attempt
        elif not attempt.damaged:
            # A later, sound reply is what the agent acts on, unless it went to a parallel branch.
            if not attempt.errored:
                superseded |= {other.index for other in earlier if _precedes(other, attempt)}
        elif attempt.index not in superseded and _shaped_by(write, said, attempt, differs):
            return attempt
    return None


def _precedes(first: Attempt, second: Attempt) -> bool:
    return first.damaged and first.index < second.index and _opening(first) == _opening(second)


def _opening(attempt: Attempt) -> str:
    return opening(attempt.call)[:200]


def _shaped_by(write: Call, said: set[str], attempt: Attempt, differs: bool) -> bool:
    meant = read_reply(attempt.call, attempt.served) or ModelReply()
    got = read_reply(attempt.call, attempt.delivered) or ModelReply()
    if got.text.strip() and got.text != meant.text:
        part, whole = got.text.strip(), meant.text.strip()
        if any(part in text and (whole == part or whole not in text) for text in said):
            return True
    intact = [call for call in got.tool_calls if _same_as_any(call, meant.tool_calls)]
    if any(_argument_values(call) and _argument_values(call) <= said for call in intact):
        return False
    for original, damaged in zip_longest(meant.tool_calls, got.tool_calls):
        if damaged is None or damaged in intact:
            continue
        values = _argument_values(damaged)
        complete = original is not None and _argument_values(original) <= said
        related = bool(values & said) or _names_alike(damaged.name, write.label)
        if related and (differs or not complete):
            return True
    return False


def _same_as_any(call: ToolCall, others: Iterable[ToolCall]) -> bool:
    arguments = loads(call.arguments)
    return arguments is not None and any(loads(other.arguments) == arguments for other in others)


def _argument_values(call: ToolCall) -> set[str]:
    """What a lenient parser would make of arguments that may be cut short."""
    return _values(
        bare or loads(f'"{text}"') or text
        for text, colon, bare in _JSON_TOKEN.findall(call.arguments)
        if not colon
    )


def _invented_by(attempt: Attempt) -> set[str]:
    """Values in a tool's damaged result that its real result did not have."""
    return _result_values(attempt, attempt.delivered) - _result_values(attempt, attempt.served)


def _result_values(attempt: Attempt, response: Response | None) -> set[str]:
    protocol = attempt.call.protocol
    if response is None or (protocol.errors_in_body and not protocol.succeeded(response)):
        return set()
    result = protocol.result(response)
    nested = (leaves(loads(text) or text) for _, text in leaves(result))
    return _values(text for found in nested for _, text in found) - {"true", "false", "null"}


def _values(texts: Iterable[str]) -> set[str]:
    return {text.removesuffix(".0") for text in texts if text}


def _names_alike(tool: str, label: str) -> bool:
    words = set(_WORD.findall(tool.lower())) - _COMMON_WORDS
    return any(word in label.lower() for word in words)
