"""Where faults can strike a run, and which faults would fire there."""

import math
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple

from agentic_chaos.chaos.attempt import Attempt
from agentic_chaos.chaos.choosing import explored_by_default, seeded, suits
from agentic_chaos.chaos.delivery import MAX_REPLY_BYTES, Delivery, Gate
from agentic_chaos.chaos.schedule import Site
from agentic_chaos.protocols.http import Request, Response
from agentic_chaos.protocols.identity import signature
from agentic_chaos.protocols.steps import Drop, Hit
from agentic_chaos.recording.index import Recorded
from agentic_chaos.search.judge import Played


class Opening(NamedTuple):
    """A call that a fault could hit."""

    site: Site
    key: str
    """What it asks."""
    sort: str
    """Equal for calls that the same code is likely to handle."""
    faults: tuple[str, ...]


def openings(
    played: Played,
    faults: Sequence[str],
    anchored: Collection[str] | None,
    known: dict[str, tuple[str, ...]],
) -> list[Opening]:
    """One for each call of `played`. `known` remembers the faults that fire, by request.

    Calls whose signature is in `anchored` are named by it; with None, all are.
    """
    named = list(faults) != explored_by_default()
    seen: Counter[str] = Counter()
    found = []
    for attempt, fact in zip(played.gate.attempts, played.facts, strict=False):
        site = Site("", attempt.index)
        if anchored is None or anchored:
            anchor = signature(attempt.call)
            if anchored is None or anchor in anchored:
                site = Site(anchor, seen[anchor])
            seen[anchor] += 1
        key, reply = fact.fingerprint, attempt.model_reply
        if key not in known and not attempt.fault:
            known[key] = tuple(name for name in faults if _fires(name, attempt, named))
        asks = ",".join(call.name for call in reply.tool_calls) if reply else ""
        sort = f"{played.gate.shapes[attempt.index].endpoint} {attempt.call.streamed} {asks}"
        found.append(Opening(site, key, sort, known.get(key, ())))
    return found


def unordered_signatures(recorded: Sequence[Recorded], replay: Played) -> set[str]:
    """The signatures of the calls whose place in the order can change from run to run."""
    racing: set[int] = set()
    for (n, one), (_, other) in pairwise(enumerate(recorded)):
        overlap = other.entry.started < one.entry.ended and one.entry.request.lane != (
            other.entry.request.lane or None
        )
        apart = (
            one.call.kind == other.call.kind and one.call.request.lane != other.call.request.lane
        )
        if overlap or apart:
            racing |= {n, n + 1}
    keys = [fact.fingerprint for fact in replay.facts]
    if sorted(keys) == sorted(each.shape.key for each in recorded):
        racing |= {n for n, each in enumerate(recorded) if each.shape.key != keys[n]}
    if not racing:
        return set()
    # Whole conversations in parallel shift every call that they lead to.
    conversations = sum(recorded[n].call.kind == "model" for n in racing) > 1
    places: Iterable[int] = range(min(racing), len(recorded)) if conversations else racing
    replayed = {signature(attempt.call) for attempt in replay.gate.attempts}
    return {signature(recorded[n].call) for n in places} & replayed


class _Answering(Gate):
    def __init__(self, response: Response | None) -> None:
        self._response = response

    def answer(self, attempt: Attempt, request: Request) -> Response | Drop:
        return self._response or Drop()


def _fires(name: str, attempt: Attempt, named: bool) -> bool:
    """Play the fault against the known reply, with no agent."""
    fault, call = seeded(name), attempt.call
    if call.protocol.in_code:
        return suits(fault, call, named=named)
    effect = fault.on_wire(call) if fault.applies(call) else None
    if effect is None:
        return False
    gate = _Answering(attempt.served)
    delivery = Delivery(Attempt(call, 0, 0), gate, lambda *_: Hit(name), MAX_REPLY_BYTES, math.inf)
    return any(isinstance(step, Hit) for step in delivery.steps(effect))
