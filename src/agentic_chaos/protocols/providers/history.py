"""What the dialects' histories have in common: parts of content, and turns that belong together."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

from agentic_chaos.protocols.json_data import as_object, as_text, digest, without
from agentic_chaos.protocols.providers.conversation import Turn

_REASONING = ("thinking", "redacted_thinking", "reasoning")
_INCIDENTAL = ("cache_control", "id", "status", "thoughtSignature", "thought_signature")


def content_text(content: Any, separator: str = "\n") -> str:
    """Content, a string or a list of parts, as text. Other parts show as `[image 1a2b…]`."""
    if content is None:
        return ""
    parts = content if isinstance(content, list) else [content]
    return separator.join(filter(None, map(_part_text, parts)))


def _part_text(part: Any) -> str:
    if isinstance(part, str):
        return part
    fields = as_object(part)
    if fields.get("type") in _REASONING or fields.get("thought"):
        return ""
    if isinstance(fields.get("text"), str):
        return as_text(fields["text"])
    kind = as_text(fields.get("type")) or "part"
    return f"[{kind} {digest(without(fields, *_INCIDENTAL) or part)}]"


def extended(content: Any, text: str, part_type: str) -> Any:
    """Content, a string or a list of parts, with `text` at its end."""
    if isinstance(content, list):
        return [*content, {"type": part_type, "text": text}]
    return f"{content}\n\n{text}" if content and isinstance(content, str) else text


def joined_replies(turns: Sequence[Turn]) -> list[Turn]:
    """`turns` with each run of assistant turns made one."""
    joined: list[Turn] = []
    for role, group in groupby(turns, lambda turn: turn.role):
        run = list(group)
        if role == "assistant":
            calls = tuple(call for turn in run for call in turn.tool_calls)
            run = [Turn(role, "".join(turn.text for turn in run), calls)]
        joined += run
    return joined


def unpaired(turns: Sequence[Turn]) -> Iterator[tuple[int, list[str], list[str]]]:
    """For each run of turns after a reply: its position, the calls it skips, the results it adds.

    Both are lists of ids. The turns before the first reply are a run too.
    """
    asked: list[str] = []
    runs = groupby(enumerate([*turns, Turn("user")]), lambda pair: pair[1].role == "assistant")
    for is_reply, group in runs:
        positions, run = zip(*group, strict=True)
        if is_reply:
            asked = [call.id for turn in run for call in turn.tool_calls]
            continue
        answered = [result.call_id for turn in run for result in turn.results]
        skipped = [each for each in asked if each not in answered]
        yield positions[0], skipped, [each for each in answered if each not in asked]


def droppable_groups(turns: Sequence[Turn], *, opens_with_user: bool) -> list[list[int]]:
    """Groups of positions in `turns`, oldest first. Any choice of groups can go.

    A tool call goes with its results. System turns, the latest user turn and the last turn stay.
    Where a history must open with the user, earlier user turns take all their answers with them.
    """
    prompt = max((i for i, turn in enumerate(turns) if turn.role == "user"), default=-1)
    kept = {prompt, len(turns) - 1}
    starts: list[int] = []
    asked_at: dict[str, int] = {}
    for position, turn in enumerate(turns):
        continues = turn.role == "tool" or (
            turn.role == "assistant"
            and (turns[position - 1].role == "assistant" or (opens_with_user and position < prompt))
        )
        if not starts or not (continues or turn.role == "system"):
            starts.append(position)
        elif all(earlier.role == "system" for earlier in turns[starts[-1] : position]):
            starts[-1] = position
        for result in turn.results:
            if result.call_id not in asked_at:
                kept.add(position)  # It answers a call that the provider has stored.
            while starts[-1] > asked_at.get(result.call_id, position):
                starts.pop()
        asked_at.update((call.id, position) for call in turn.tool_calls)
    spans = zip(starts, [*starts[1:], len(turns)], strict=False)
    groups = [range(*span) for span in spans if kept.isdisjoint(range(*span))]
    spoken = ([i for i in group if turns[i].role != "system"] for group in groups)
    return [group for group in spoken if group]
