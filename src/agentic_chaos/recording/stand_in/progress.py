"""What one trial has had of the script, and which of its calls faults have spoilt for good."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from agentic_chaos.chaos.attempt import Attempt
from agentic_chaos.chaos.tracing import traced, with_content
from agentic_chaos.protocols.fields import reply_fields
from agentic_chaos.recording.stand_in.script import Step, words_in
from agentic_chaos.verdict.trace import TracedCall


class Progress:
    def __init__(self, attempts: list[Attempt]) -> None:
        self._attempts = attempts
        self._given: dict[int, list[Attempt]] = defaultdict(list)
        self.call_ids: dict[str, Step] = {}
        """The step of each call that the stand-in has given a new id."""
        self._ended: dict[Attempt, TracedCall] = {}

    def note(self, attempt: Attempt, position: int) -> None:
        self._given[position].append(attempt)

    def was_heard(self, position: int) -> bool:
        return any(self._facts(each).heard for each in self._given.get(position, ()))

    def times_given(self, step: Step) -> int:
        return len(self._given.get(step.recorded.position, ()))

    def times_heard(self, step: Step) -> int:
        """How often it arrived whole."""
        return sum(self._facts(each).heard for each in self._given.get(step.recorded.position, ()))

    def lost(self, since: Step | None = None) -> list[TracedCall]:
        """The spoilt calls that nothing has made good, from when the step `since` was given."""
        hits = self._hits(since)
        later = (a for a in self._attempts if hits and a.index >= hits[0].index)
        heard = [call for call in map(self._facts, later) if call.heard]
        latest = {call.step: call.index for call in heard}
        # A read that the recording lacks, after a write whose reply was lost, checks on it.
        looked = {c.host: c.index for c in heard if c.source == "service" and c.role == "tool"}
        return [
            call
            for call in map(self._facts, hits)
            if latest.get(call.step, -1) < call.index
            and not (call.landed and looked.get(call.host, -1) > call.index)
        ]

    def lost_only_receipts(self, since: Step | None) -> bool:
        """Whether faults have since only doubled a call, or hidden a landed write's reply."""
        hits = list(map(self._facts, self._hits(since)))
        repeated = bool(hits) or self.was_given_in_two_lives(since)
        return repeated and all(c.landed or (c.intact and c.role == "model") for c in hits)

    def was_given_in_two_lives(self, step: Step | None) -> bool:
        given = self._given.get(step.recorded.position, ()) if step else ()
        return len({each.life for each in given}) > 1

    def gave(self, words: Iterable[str]) -> bool:
        """Whether real services have given this trial each of these words."""
        live = (a for a in self._attempts if a.index >= 0 and a.source == "service" and not a.fault)
        fields = (field for each in live for field in reply_fields(each.call, each.served))
        return words_in(text for field in fields for text in field).keys() >= set(words)

    def answered_instead(self, result: str, lost: Sequence[TracedCall]) -> bool:
        """Whether `result` is a service's good reply to a read that a damaged reply led to."""
        if not lost or any(call.role != "model" for call in lost):
            return False
        said = words_in([result]).keys()
        for each in self._attempts:
            call = self._facts(each) if each.index > lost[-1].index else None
            if call and (call.role, call.source) == ("tool", "service") and not call.failed:
                fields = reply_fields(each.call, each.served)
                if said and said <= words_in(text for field in fields for text in field).keys():
                    return True
        return False

    def is_lost(self, step: Step) -> bool:
        return any(call.step == step.key for call in self.lost())

    def _facts(self, attempt: Attempt) -> TracedCall:
        """Kept once it has ended, since a lasting fault has every attempt read for every reply."""
        if known := self._ended.get(attempt):
            return known
        ended = attempt.ended is not None
        facts = with_content(attempt) if attempt.fault else traced(attempt)
        return self._ended.setdefault(attempt, facts) if ended else facts

    def _hits(self, since: Step | None) -> list[Attempt]:
        given = since and self._given.get(since.recorded.position)
        # A life that starts from the top is not touched by what befell the one before it.
        first = next(each.index for each in given if each.life == given[-1].life) if given else 0
        return [a for a in self._attempts if a.fault and a.index >= first and self._facts(a).spoilt]

    @property
    def has_semantic_fault(self) -> bool:
        return any(each.fault and each.fault.category == "semantic" for each in self._attempts)
