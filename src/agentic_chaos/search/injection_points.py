"""Where faults can strike a run, and which faults would fire there."""

from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from agentic_chaos.chaos.attempt import Attempt, read_reply
from agentic_chaos.chaos.delivery import MAX_REPLY_BYTES, Delivery, Gate
from agentic_chaos.chaos.draws import explored_by_default, is_worth_trying, seeded
from agentic_chaos.chaos.effects import Effect
from agentic_chaos.chaos.faults.base import BaseFault
from agentic_chaos.chaos.faults.interruptions import KILLS
from agentic_chaos.chaos.faults.registry import FAULT_REGISTRY, is_built_in
from agentic_chaos.chaos.schedule import Position
from agentic_chaos.protocols.fields import reply_fields
from agentic_chaos.protocols.http import Request, Response
from agentic_chaos.protocols.json_data import digest
from agentic_chaos.protocols.signature import signature
from agentic_chaos.protocols.steps import Drop, Hit
from agentic_chaos.recording.index import Recorded
from agentic_chaos.search.sites import caller_of, kind_of_reply, sample, sites_of
from agentic_chaos.support.errors import UsageError
from agentic_chaos.trials.runner import Finished
from agentic_chaos.verdict.retries import racing
from agentic_chaos.verdict.trace import TracedCall
from agentic_chaos.verdict.words import words_of

# Other conversations may make their calls in between.
_NEXT_FEW = 8


class InjectionPoint(NamedTuple):
    """A call that a fault could hit."""

    position: Position
    fingerprint: str
    sort: str
    """Equal for calls that the same code is likely to handle."""
    faults: tuple[str, ...]
    label: str = ""
    subject: str = ""
    """Equal for the same call in another recording, wherever it stands there."""
    site: int = 0
    caller: int = 0
    """Equal for calls that one place in the code makes to one endpoint, tool or model."""
    near_write: bool = False
    """It is a write, or the model's request for one."""


def injection_points(
    finished: Finished,
    named: Sequence[str],
    kills: bool,
    anchored: Collection[str] | None,
    known: dict[Hashable, tuple[str, ...]],
    exhaustive: bool,
    spared: Collection[int] = (),
    count_lines: Callable[[], Finished] | None = None,
) -> list[InjectionPoint]:
    """One for each call, with the `named` faults that fire there, or else the default ones.

    With `kills`, those are among the defaults. Calls whose signature is in `anchored` are named by
    it; with None, all are. `known` remembers the faults that fire, by request and kind of
    reply. Unless it is `exhaustive`, only a sample of each site's calls gets any. The `spared` get
    none.
    """
    faults = named or [*explored_by_default(), *(KILLS if kills else ())]
    attempts = finished.attempts
    # Only a tool call needs it for its subject, and a long history is slow to read.
    needed = (anchored != frozenset() or not each.call.dialect for each in attempts)
    anchors = [signature(a.call) if need else "" for a, need in zip(attempts, needed, strict=True)]
    positions, sites = list(_positions(attempts, anchors, anchored)), sites_of(attempts)
    open_ = [place for place in range(len(attempts)) if place not in spared]
    tried = set(open_) if exhaustive else sample(open_, sites, positions, count_lines)
    subjects: Counter[str] = Counter()
    callers: dict[Hashable, int] = {}
    found = []
    for place, (attempt, anchor) in enumerate(zip(attempts, anchors, strict=True)):
        key = place in tried and (attempt.fingerprint, kind_of_reply(attempt))
        reply = read_reply(attempt.call, attempt.delivered)
        if key and key not in known and not attempt.fault:
            passed_on = bool(named) or _reaches_a_model(attempt, attempts[place + 1 :])
            apt = (n for n in faults if passed_on or not FAULT_REGISTRY[n].aims_at_history)
            known[key] = tuple(name for name in apt if _fires(name, attempt, bool(named)))
        asks = ",".join(call.name for call in reply.tool_calls) if reply else ""
        near = attempts[place : place + 1 + (len(reply.tool_calls) if reply else 0)]
        point = InjectionPoint(
            positions[place],
            attempt.fingerprint,
            f"{attempt.identity.endpoint} {attempt.call.streamed} {asks}",
            known.get(key, ()),
            attempt.call.label,
            site=sites[place],
            caller=callers.setdefault(caller_of(attempt), len(callers)),
            near_write=any(each.call.acts or each.changed_state for each in near),
        )
        # A model may ask for two things at once in one recording, and one by one in the next.
        what = digest([point.label, sorted(set(asks.split(",")))] if reply else anchor)
        found.append(point._replace(subject=what if asks else f"{what}.{subjects[what]}"))
        subjects[what] += 1
    return found


def _positions(
    attempts: Sequence[Attempt], anchors: Sequence[str], anchored: Collection[str] | None
) -> Iterator[Position]:
    seen: Counter[str] = Counter()
    for attempt, anchor in zip(attempts, anchors, strict=True):
        if attempt.number is None or anchored is None or anchor in anchored:
            yield Position(anchor, seen[anchor])
        else:
            yield Position("", attempt.number)
        seen[anchor] += 1


def unordered_signatures(recorded: Sequence[Recorded], replay: Finished) -> frozenset[str]:
    """The signatures of the calls whose place in the order can change from run to run."""
    calls = [
        TracedCall(n, r.call.kind, "", r.identity.key, *r.entry[2:4], lane=r.call.request.lane)
        for n, r in enumerate(recorded)
    ]
    replayed = {signature(attempt.call) for attempt in replay.attempts}
    again = [call for call in replay.trace.calls if call.number is not None]
    raced = racing(calls, again) | set(_asked_together(recorded))
    return frozenset(signature(recorded[n].call) for n in raced) & replayed


def _asked_together(recorded: Sequence[Recorded]) -> Iterator[int]:
    """The tool calls after a reply with several. Another recording may order those otherwise."""
    several = False
    for number, each in enumerate(recorded):
        if reply := read_reply(each.call, each.entry.response):
            several = len(reply.tool_calls) > 1
        elif several and each.call.kind == "tool":
            yield number


def _reaches_a_model(attempt: Attempt, later: Sequence[Attempt]) -> bool:
    """Whether every value of a tool's reply stands in one of the next few model requests."""
    if attempt.call.kind != "tool":
        return False
    said = set(words_of("\n".join(text for _, text in reply_fields(attempt.call, attempt.served))))
    models = islice((each.identity for each in later if each.call.kind == "model"), _NEXT_FEW)
    news = ("\n".join(text for _, text in each.fields[-each.newest :]) for each in models)
    return any(said.issubset(words_of(text)) for text in news)


class _Answering(Gate):
    def __init__(self, response: Response | None) -> None:
        self._response = response

    def answer(self, attempt: Attempt, request: Request) -> Response | Drop:
        return self._response or Drop()


def _fires(name: str, attempt: Attempt, named: bool) -> bool:
    """Play the fault against the known reply, with no agent."""
    fault = seeded(name)
    try:
        return _play(fault, attempt, named)
    except Exception as error:
        if is_built_in(fault):
            raise
        problem = f"{type(error).__name__}: {error}"
        raise UsageError(f"The fault {name} of {fault.__module__} failed: {problem}") from error


def _play(fault: BaseFault, attempt: Attempt, named: bool) -> bool:
    call, name = attempt.call, fault.name
    if not (suits := is_worth_trying(fault, call, named=named)) or call.protocol.in_code:
        return suits
    if (effect := fault.on_wire(call)) is None:
        return False
    if not isinstance(effect, Effect):
        raise TypeError(f"on_wire must return an effect or None, not {type(effect).__name__}")
    gate = _Answering(attempt.served)
    delivery = Delivery(Attempt(call, 0, 0), gate, lambda *_: Hit(name), MAX_REPLY_BYTES, 0, 0)
    return any(isinstance(step, Hit) for step in delivery.steps(effect))
