"""Which calls are retries, and which ran at the same time."""

from collections.abc import Sequence
from itertools import pairwise

from agentic_chaos.verdict.trace import TracedCall


def predecessors(calls: Sequence[TracedCall]) -> dict[int, TracedCall]:
    """For each retry, by index: the failed attempt at the same call that had ended before it.

    Threads that send one request each retry their own. A thread that sends it only once may be the
    retry of another's, as when each attempt gets a thread.
    """
    found: dict[int, TracedCall] = {}
    latest: dict[tuple[str, int], TracedCall] = {}
    for call in calls:
        before = latest.get((call.fingerprint, call.lane))
        if before and before.failed and before.ended_s <= call.started_s:
            found[call.index] = before
        latest[call.fingerprint, call.lane] = call
    retried = {before.index for before in found.values()}
    waiting: dict[str, TracedCall] = {}
    for call in calls:
        before = waiting.get(call.fingerprint)
        # A client that walks away from a stall leaves it open, so that has no end to wait for.
        over = before and (before.broke or before.ended_s <= call.started_s)
        if over and call.index not in found:
            found[call.index] = waiting.pop(call.fingerprint)
        if call.failed and call.index not in retried:
            waiting[call.fingerprint] = call
    return found


def streaks(calls: Sequence[TracedCall]) -> list[list[TracedCall]]:
    """Each run of attempts that the agent's code made at one failing call.

    A tool call that the model asks for again starts a new run.
    """
    before = predecessors(calls)
    runs: dict[int, list[TracedCall]] = {}
    last_model_reply = -1
    for call in calls:
        previous = before.get(call.index)
        by_code = previous and (call.role == "model" or previous.index > last_model_reply)
        runs[call.index] = runs.pop(previous.index) if previous and by_code else []
        runs[call.index].append(call)
        if call.role == "model" and not call.failed:
            last_model_reply = call.index
    return [run for run in runs.values() if len(run) > 1]


def racing(calls: Sequence[TracedCall], again: Sequence[TracedCall] = ()) -> set[int]:
    """The indexes of the calls whose place in the order can change, or did so `again`."""
    found: set[int] = set()
    if sorted(call.fingerprint for call in calls) == sorted(call.fingerprint for call in again):
        pairs = zip(calls, again, strict=True)
        found = {one.index for one, other in pairs if one.fingerprint != other.fingerprint}
    for one, other in pairwise(calls):
        overlap = other.started_s < one.ended_s and one.lane != (other.lane or None)
        if overlap or (one.role == other.role and one.lane != other.lane):
            found |= {one.index, other.index}
    # Whole conversations in parallel shift every call that they lead to.
    if sum(call.role == "model" and call.index in found for call in calls) > 1:
        return {call.index for call in calls if call.index >= min(found)}
    return found
