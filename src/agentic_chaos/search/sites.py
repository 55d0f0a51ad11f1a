"""Which calls of a run are alike, so that a fault need not be tried at every one."""

import re
from bisect import bisect_left
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any

from agentic_chaos.chaos.attempt import Attempt, read_reply
from agentic_chaos.chaos.schedule import Position
from agentic_chaos.protocols.fields import opened
from agentic_chaos.trials.runner import Finished

_DIGITS = re.compile(r"\d+")
# The rest of a system prompt often holds a memory that grows.
_TELLING_CHARACTERS = 80


def sites_of(attempts: Sequence[Attempt]) -> list[int]:
    """For each call, the number of its site. They count from 0, in the order of first calls."""
    numbers: dict[Hashable, int] = {}
    before: frozenset[Hashable] = frozenset()
    sites = []
    for attempt in attempts:
        call, caller = attempt.call, caller_of(attempt)
        acts = call.acts or attempt.changed_state
        # What a fault has provoked is the handler's own work, wherever it is sent from.
        is_new = attempt.source != "recording" and not call.protocol.is_local_tool
        has_key = acts and call.idempotency_key is not None
        key = attempt if is_new else (caller, acts, has_key, kind_of_reply(attempt), before)
        sites.append(numbers.setdefault(key, len(numbers)))
        # A loop of payments is one site, so it is the kinds of write that count.
        if (mark := attempt.fault or (acts and caller)) and mark not in before:
            before |= {mark}
    return sites


def caller_of(attempt: Attempt) -> Hashable:
    """Equal for calls that one place in the code makes to one endpoint, tool or model."""
    request, identity = attempt.call.request, attempt.identity
    if not (request.stack or request.lane):
        return attempt  # No hook saw it made, so it may come from anywhere.
    if not attempt.call.dialect:
        return request.stack, identity.endpoint
    # A framework runs all of its agents from one line. Their tools and prompts tell them apart.
    prompt = next((text for role, text in identity.fields[2:3] if role == "system"), "")
    return request.stack, identity.parts[:2], _DIGITS.sub("", prompt)[:_TELLING_CHARACTERS]


def sample(
    places: Sequence[int],
    sites: Sequence[int],
    positions: Sequence[Position],
    count_lines: Callable[[], Finished] | None = None,
) -> set[int]:
    """Of `places`: each site's first, middle and last call, and any with other code beside it.

    That is a line which runs beside none of those taken, or the lack of one which runs beside
    all. `count_lines` gives the same run, with its lines counted.
    """
    members: dict[int, list[tuple[int, Position, int]]] = {}
    in_turn = 0
    for place in places:
        # Calls that race are ordered by name, so that every search takes the same ones.
        in_turn += not positions[place].anchor
        members.setdefault(sites[place], []).append((in_turn, positions[place], place))
    ordered = map(sorted, members.values())
    chosen = {calls[n][2] for calls in ordered for n in (0, len(calls) // 2, -1)}
    if count_lines and len(chosen) < len(places):
        around = _lines_around(count_lines(), len(sites))
        for calls in members.values():
            own = [place for *_, place in calls]
            if len(names := {positions[place].anchor for place in own}) == 1 and all(names):
                continue  # Equal calls that race have no lines of their own.
            taken = [around[place] for place in own if place in chosen]
            ever, always = set.union(*taken), set.intersection(*taken)
            for place in own:
                if not always <= around[place] <= ever:
                    ever, always = ever | around[place], always & around[place]
                    chosen.add(place)
    return chosen


def _lines_around(counted: Finished, calls: int) -> list[set[tuple[str, str]]]:
    """For each call, the agent's lines that ran since the call before, and until the next."""
    starts = [attempt.started for attempt in counted.attempts[:calls]]
    around: list[set[tuple[str, str]]] = [set() for _ in range(calls + 1)]
    for time, lines in counted.ending.ran:
        following = bisect_left(starts, time)
        around[following].update(("before", line) for line in lines)
        around[following - 1].update(("after", line) for line in lines)
    return around


def kind_of_reply(attempt: Attempt) -> Hashable:
    call, response = attempt.call, attempt.served
    if response is None:
        return None
    if reply := read_reply(call, response):
        asked = ((each.name, _shape(each.arguments)) for each in reply.tool_calls)
        return reply.stop, _shape(reply.text), frozenset(asked), len(reply.tool_calls) > 1
    return response.status, _shape(call.protocol.result(response))


def _shape(value: Any) -> frozenset[tuple[str, ...]]:
    return frozenset(_forms(value, ()))


def _forms(value: Any, path: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
    """Each path of a JSON value with its type. Code branches on null, flags and empty values."""
    value = opened(value) if isinstance(value, str) else value
    if isinstance(value, dict) and value:
        for name, item in value.items():
            yield from _forms(item, (*path, _DIGITS.sub("0", name)))
    elif isinstance(value, list) and value:
        for item in value:
            yield from _forms(item, (*path, "[]"))
    elif type(value) in (int, float):
        yield *path, "number"
    else:
        yield *path, type(value).__name__, str(bool(value))
