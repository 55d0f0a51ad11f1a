"""Whether the calls that faults spoilt were made good, and by what."""

from collections import Counter
from collections.abc import Sequence

from agentic_chaos.verdict.baseline import Baseline
from agentic_chaos.verdict.trace import TracedCall
from agentic_chaos.verdict.words import is_commonplace, words_of


class Recovery:
    def __init__(self, calls: Sequence[TracedCall], baseline: Baseline | None) -> None:
        self._calls = calls
        self._baseline = baseline
        self._heard = [call for call in calls if call.heard]
        self.live = [call for call in self._heard if baseline and call.source == "service"]
        """The replies that a trial got from real services, since the recording lacked them."""
        self.owed = self._never_heard()
        """The baseline's calls whose replies this run never got."""
        self.substitutes = self._pair_with_live()
        """For an owed call, by index: the live reply that took its place."""
        spoilt = {call.fingerprint: call for call in calls if call.spoilt and not call.intact}
        self.lost = [call for call in spoilt.values() if not self._is_made_good(call)]
        """Of each call that was never made good, the last spoilt attempt."""

    def _never_heard(self) -> list[TracedCall]:
        if self._baseline is None:
            return []
        short = self._baseline.heard - Counter(call.step for call in self._heard)
        owed = []
        for call in reversed(self._baseline.calls):
            if call.heard and short[call.fingerprint] > 0:
                short[call.fingerprint] -= 1
                owed.append(call)
        return owed[::-1]

    def _pair_with_live(self) -> dict[int, TracedCall]:
        pairs: dict[int, TracedCall] = {}
        unused = self.live[::-1]
        for recorded in reversed(self.owed):
            if live := next((each for each in unused if self._stands_for(each, recorded)), None):
                pairs[recorded.index] = live
                unused.remove(live)
        return pairs

    def _stands_for(self, live: TracedCall, recorded: TracedCall) -> bool:
        earlier = [call for call in self.live if call.role == "model" and call.index < live.index]
        if recorded.role != "model":  # Another source said the same, or the model asked anew.
            same = live.reply == recorded.reply or bool(earlier and live.label == recorded.label)
            return live.role == recorded.role and same and not live.failed
        if (live.role, live.asks) != ("model", recorded.asks) or live.failed:
            return False
        # It must be about the same matter, and not, say, a request to word an apology.
        asked = set(words_of("\n".join(live.turns)))
        matters = [*recorded.turns[:1], *(call.got for call in self._calls), *map(text_of, earlier)]
        return any(
            2 * len(words & asked) > len(words) for words in map(set, map(words_of, matters))
        )

    def _is_made_good(self, spoilt: TracedCall) -> bool:
        later = [call for call in self._heard if call.index > spoilt.index]
        reads = [c for c in later if c.role == "tool" and c.source == "service" and not c.write]
        if self._baseline is None:  # No output is compared, so the read must bear on the write.
            reads = [read for read in reads if _is_about(read, spoilt)]
        if spoilt.landed and any(read.host == spoilt.host for read in reads):
            return True  # It went and looked, and the write is there.
        if self._baseline is None and _was_carried_out(spoilt, later):
            return True
        if self._baseline is None or spoilt.step not in self._baseline.sent:
            return any(_answers(call, spoilt) for call in later) or (
                self._baseline is not None and all(c.index in self.substitutes for c in self.owed)
            )
        owed = [call for call in self.owed if call.fingerprint == spoilt.step]
        if not owed or self._was_repaired(spoilt, owed[0]):
            return True
        if spoilt.role != "model":
            return self._ran_unseen(spoilt, owed[0]) or all(
                call.index in self.substitutes for call in owed
            )
        if any(call.fingerprint != spoilt.fingerprint and _answers(call, spoilt) for call in later):
            return True
        return all(call.index in self.substitutes for call in self.owed if call.role == "model")

    def _ran_unseen(self, spoilt: TracedCall, recorded: TracedCall) -> bool:
        """A resumed life may run a tool before we have found it, and give the model its result."""
        assert self._baseline is not None
        after = (c for c in self._baseline.calls if c.index > recorded.index and c.role == "model")
        told = next(after, None)
        resumed = (call.fingerprint for call in self._calls if call.life > spoilt.life)
        return told is not None and told.fingerprint in resumed

    def _was_repaired(self, spoilt: TracedCall, recorded: TracedCall) -> bool:
        """Only a reply that calls tools decides the next step, so only there is that evidence."""
        assert self._baseline is not None
        after = [call for call in self._baseline.calls if call.index > recorded.index]
        steps = ([call for call in after if call.lane == recorded.lane] or after)[:1]
        taken = {call.step for call in self._calls if call.index > spoilt.index}
        repairable = spoilt.damaged and not spoilt.looped and bool(recorded.asks)
        return repairable and any(step.fingerprint in taken for step in steps)


def text_of(call: TracedCall) -> str:
    return "\n".join(text for _, text in call.reply)


def _answers(later: TracedCall, spoilt: TracedCall) -> bool:
    """Whether `later` is a retry, the same question put to a fallback, or the same reply again."""
    if later.fingerprint == spoilt.fingerprint:
        return True
    if (later.role, spoilt.role) != ("model", "model") or later.failed:
        return False
    shortened = later.turns[-1:] == spoilt.turns[-1:] and set(later.turns) < set(spoilt.turns)
    elsewhere = (later.label, later.host) != (spoilt.label, spoilt.host)
    if shortened or (elsewhere and later.turns == spoilt.turns != ()):
        return True
    if not spoilt.reply or later.asks != spoilt.asks or later.turns[:1] != spoilt.turns[:1]:
        return False
    return _arguments(later) == _arguments(spoilt) if spoilt.asks else later.reply == spoilt.reply


def _was_carried_out(spoilt: TracedCall, later: Sequence[TracedCall]) -> bool:
    """Whether the agent mended a damaged reply: it made its calls, and told the model of those."""
    place = next((n for n, call in enumerate(later) if call.role == "model"), 0)
    if spoilt.looped or not (spoilt.damaged and 0 < len(spoilt.asks) <= place):
        return False
    told = set(words_of("\n".join(later[place].turns[len(spoilt.turns) :])))
    arguments = (text for path, text in spoilt.reply if path)
    return told.issuperset(words_of("\n".join([*spoilt.asks, *arguments])))


def _is_about(read: TracedCall, write: TracedCall) -> bool:
    """Whether it names the write's resource, or its reply has a value from the write's."""
    resource = words_of(write.label)[-1].removesuffix("s")
    values = {word for word in words_of(text_of(write)) if not is_commonplace(word)}
    return resource in read.label.casefold() or not values.isdisjoint(words_of(text_of(read)))


def _arguments(call: TracedCall) -> list[tuple[str, str]]:
    """Without free text, which a model words anew each time."""
    return [(path, text) for path, text in call.reply if path and len(text.split()) < 2]
