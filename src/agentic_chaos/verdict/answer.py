"""What a trial's output says, beside the baseline's."""

import re
from collections.abc import Callable, Iterator
from functools import cached_property

from agentic_chaos.support.text import excerpt
from agentic_chaos.verdict.baseline import Baseline
from agentic_chaos.verdict.provenance import Origin
from agentic_chaos.verdict.recovery import Recovery, text_of
from agentic_chaos.verdict.stable_output import Difference, Missing
from agentic_chaos.verdict.trace import Trace, TracedCall
from agentic_chaos.verdict.words import (
    is_commonplace,
    is_number,
    is_value,
    phrase_of,
    plain,
    streamed_texts,
    words_of,
)

# This much of a text, in characters or words, is enough to know it by.
_SEAM_CHARACTERS = 20
_OPENING_WORDS = 8
_LOG_FORMAT_WORDS = 4


class Answer:
    def __init__(
        self, trace: Trace, baseline: Baseline, recovery: Recovery, redact: Callable[[str], str]
    ) -> None:
        self._redact = redact
        self._trace = trace
        self._baseline = baseline
        self._recovery = recovery

    @cached_property
    def missing(self) -> list[Missing]:
        """The stable words that are not there, and that no other wording of their reply excuses."""
        missing = self._difference.missing
        for recorded, other in self._rewordings() if missing else ():
            theirs = set(words_of(text_of(recorded)))
            missing = [each for each in missing if each.word not in theirs] + [
                Missing(word, Origin.REPLY, text_of(other))
                for word in self._expected_of(recorded, other) - self._printed
            ]
        # An agent that found its write by looking cannot print the receipt that was lost.
        receipts = [call for call in self._recovery.owed if call.landed and not self._recovery.lost]
        unknown = set(words_of("\n".join(map(text_of, receipts))))
        return [m._replace(origin=Origin.MAYBE_REPLY) if m.word in unknown else m for m in missing]

    @cached_property
    def unexplained(self) -> list[Missing]:
        """`missing`, without counts of attempts. A reply's value that grew may be one."""
        failures = sum(call.failed for call in self._trace.calls)
        found, new = [], set(words_of("\n".join(self._difference.new_lines)))
        for each in self.missing:
            start = int(each.word) if each.word.isdecimal() and len(each.word) < 10 else None
            counts = () if start is None else range(start + 1, start + failures + 1)
            if not any(str(count) in new for count in counts):
                found.append(each)
            elif each.origin is Origin.REPLY and not (
                is_commonplace(each.word) and each.word in self._printed
            ):
                found.append(each._replace(origin=Origin.MAYBE_REPLY))
        return found

    def lacks_reply(self) -> Missing | None:
        return next((each for each in self.unexplained if each.origin is Origin.REPLY), None)

    def is_doubtful(self) -> Missing | None:
        """A changed number, or a lost word that may have come from a reply."""
        for each in self.unexplained:
            lost = each.origin is Origin.MAYBE_REPLY and each.word not in self._printed
            if lost or is_number(each.word):
                return each
        return None

    def runs_on_from_fragment(self) -> bool:
        """Whether what a failed attempt had delivered stands right before the retry's text."""
        for call in self._trace.calls:
            start = call.got[:_SEAM_CHARACTERS]
            if call.role == "model" and start.strip() and not call.got.endswith("\n"):
                retries = [c for c in self._recovery.live if c.fingerprint == call.fingerprint]
                for opening in (start, *(text_of(c)[:_SEAM_CHARACTERS] for c in retries)):
                    seam = _seam(plain(call.got)[-_SEAM_CHARACTERS:], plain(opening))
                    ours, usual = self._as_read
                    if seam.search(ours) and not seam.search(usual):
                        return True
        return False

    def shows_error(self) -> bool:
        """Whether it prints an injected error, an exception's name or the stand-in's apology."""
        if self.shows_apology():
            return True
        # A log of every request has the status too, and tells nobody that the task failed.
        routine = set(map(_log_format, self._baseline.runs[-1].stderr.splitlines()))
        logged = (
            line for line in self._trace.stderr.splitlines() if _log_format(line) not in routine
        )
        said = words_of("\n".join([*self._difference.new_lines, *logged]))
        names = {w for w in said if w.endswith(("error", "exception")) and len(w) > len("error")}
        errors = (words_of(phrase) for call in self._recovery.lost for phrase in call.error)
        shown = phrase_of(said)
        return any(
            phrase in shown and self._said.count(phrase) > self._baseline.printed.count(phrase)
            for phrase in map(phrase_of, [*filter(None, errors), *zip(names - {"exception"})])
        )

    def shows_apology(self) -> bool:
        apologies = (call.error for call in self._trace.calls if call.move == "apology")
        return any(phrase_of(words_of(each)) in self._said for said in apologies for each in said)

    def shows_damaged_reply(self) -> bool:
        shown = phrase_of(words_of("\n".join(self._difference.new_lines)))
        openings = (words_of(call.got[:1000])[:_OPENING_WORDS] for call in self._recovery.lost)
        return bool(self.missing) and any(phrase_of(each) in shown for each in openings if each)

    def has_only_values_in_place(self) -> bool:
        """Whether stable output is gone, and no word stands in its place that could say why."""
        lost = self.missing
        context = set(words_of("\n".join({each.line for each in lost})))
        lines = [set(words_of(line)) for line in self._difference.new_lines]
        near = [words for words in lines if not all(map(is_value, words & context))] or lines
        added = self._difference.added
        return bool(lost) and all(is_value(w) for words in near for w in words if w in added)

    def shows_another_sources_value(self) -> bool:
        """Whether each new value came from a real tool that the clean run never asked."""
        tools = (call for call in self._recovery.live if call.role == "tool" and not call.failed)
        given = set(words_of("\n".join(map(text_of, tools))))
        values = set(filter(is_value, self._difference.added))
        return bool(values) and values <= given

    def shows_models_own_words(self) -> bool:
        """Whether it printed a live reply that may be an apology, which we cannot read."""
        last = [call for call in self._recovery.live if call.role == "model"][-1:]
        for call in last:
            said = set(words_of(text_of(call)))
            given = set(words_of("\n".join(call.turns[1:])))
            own = (said - given) & self._difference.added.keys()
            return said <= self._printed and not all(map(is_value, own))
        return False

    def change(self, missing: Missing) -> str:
        """The line that lost a word, and the nearest one that the trial printed instead."""
        words = set(words_of(missing.line))
        lines = self._difference.new_lines[-1000:]
        nearest = max(lines, key=lambda line: len(words.intersection(words_of(line))), default="")
        instead = f'"{self._quoted(nearest)}"' if nearest.strip() else "nothing"
        return f'printed {instead} in place of "{self._quoted(missing.line)}"'

    def _quoted(self, line: str) -> str:
        return excerpt(self._redact(line[:50_000]))

    @cached_property
    def _difference(self) -> Difference:
        return self._baseline.output.compare(self._trace.stdout)

    @cached_property
    def _as_read(self) -> list[str]:
        """The trial's output and the baseline's, each with the text of any stream in it."""
        outputs = self._trace.stdout, self._baseline.runs[-1].stdout
        return [plain("\n".join([each, *streamed_texts(each)])) for each in outputs]

    @cached_property
    def _printed(self) -> set[str]:
        return set(words_of(self._trace.stdout))

    @cached_property
    def _said(self) -> str:
        return phrase_of(words_of(f"{self._trace.stdout}\n{self._trace.stderr}"))

    def _rewordings(self) -> Iterator[tuple[TracedCall, TracedCall]]:
        """Each recorded reply, with another whose words may be printed in its place."""
        recovery = self._recovery
        for recorded in recovery.owed:
            live = recovery.substitutes.get(recorded.index)
            # One that only carries on from a cut reply is no substitute for the whole.
            if live and not text_of(recorded).endswith(text_of(live).strip()):
                yield recorded, live
        # Of replies that race, or answer one request, the agent may show whichever comes first.
        models = [call for call in self._baseline.calls if call.role == "model" and not call.asks]
        for other in (each for each in models if set(words_of(text_of(each))) <= self._printed):
            yield from ((each, other) for each in models if self._won_over(each, other))

    def _won_over(self, recorded: TracedCall, other: TracedCall) -> bool:
        """Whether the clean run could have shown `other`, and did not."""
        printed, is_rival = self._baseline.printed, recorded.fingerprint == other.fingerprint
        theirs, whole = (phrase_of(words_of(text_of(each))) for each in (other, recorded))
        if theirs not in printed:
            return is_rival or recorded.lane != other.lane
        is_only_a_part = theirs != whole and theirs in whole and printed.count(theirs) == 1
        return is_rival and is_only_a_part and whole in printed

    def _expected_of(self, recorded: TracedCall, other: TracedCall) -> set[str]:
        """The words of `other` that must be printed, to judge by what was of `recorded`."""
        shown = set(self._baseline.printed.split())
        theirs, expected = dict(recorded.reply), set[str]()
        for path, text in other.reply:
            # A reply that carries on from a cut one may begin in the middle of a word.
            words, old = words_of(text), set(words_of(theirs.get(path, "")))
            if old and old <= shown:
                # The agent may print only so much, and the recorded reply may just have fitted.
                fitting = len(words_of(text[: len(theirs[path]) + 1])) - 1
                enough = words if len(text) <= len(theirs[path]) else words[: max(fitting, 1)]
                expected |= set(enough[len(enough) > 1 :])
            else:
                expected |= set(words) & old & shown
        return expected


def _seam(tail: str, opening: str) -> re.Pattern[str]:
    """Lines may be wrapped anywhere, except where the two texts meet."""
    gap = tail[len(tail.rstrip()) :] + opening[: len(opening) - len(opening.lstrip())]
    halves = (r"\s*".join(map(re.escape, "".join(half.split()))) for half in (tail, opening))
    return re.compile(re.escape(gap).join(halves))


def _log_format(line: str) -> tuple[str, ...]:
    return tuple(word for word in words_of(line[:200]) if not is_value(word))[:_LOG_FORMAT_WORDS]
