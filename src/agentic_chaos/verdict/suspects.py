"""Picks the few lines of an agent's code that a finding shows. No verdict depends on them."""

import math
import re
from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

from agentic_chaos.support.text import counted
from agentic_chaos.verdict.source import Line
from agentic_chaos.verdict.trace import Aspect, TracedCall
from agentic_chaos.verdict.trouble import client_of

MAX_SHOWN = 12
MAX_FRAMES = 5

# A line's score is the sum of what speaks for it. Of the first three, one counts.
_NEW, _TOO_SOON, _MORE_OFTEN = 6, 4, 1
_ON_TOPIC = 4
_IN_A_CALLER, _LEADS_TO_THE_CALL = 2, 3
_ONLY_A_TEST = 2
"""What a condition lets run says more than the condition does."""
_ENOUGH = 4
_STEPS_BACK = 2
"""Through how many assignments a value is followed."""

# How code tends to name each part of a model's reply.
_WORDS: dict[Aspect, str] = {
    "text": "content",
    "stop": "finish stop",
    "id": "id",
    "name": "name",
    "arguments": "loads parse",
}
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")

Source = Callable[[str], Sequence[str]]
"""Gives a file's lines by its name."""
Batches = Sequence[tuple[float, dict[str, int]]]
"""Times, and how often each line had run since the last. A name may have a remark after a space."""


class ShownLine(NamedTuple):
    where: str
    code: str
    note: str = ""


class Focus(NamedTuple):
    """Where in a run, and for what, to look."""

    stack: tuple[str, ...] = ()
    topic: frozenset[str] = frozenset()
    """Words that make a line suspect whenever it ran."""
    damage: frozenset[str] = frozenset()
    """Words that do so after the fault."""
    hit: int = 0
    """The index of the call at which the first fault fired."""
    until: float = math.inf
    """When the harm was done."""
    is_a_librarys: bool = False
    """The stack ends in a library that makes the call, so the fix may lie in how that is set up."""


class Lines(NamedTuple):
    """The lines that one run ran, and its calls."""

    batches: Batches
    calls: Sequence[TracedCall]

    def between(self, start: float = -math.inf, end: float = math.inf) -> Counter[str]:
        total: Counter[str] = Counter()
        for time, counts in self.batches:
            if start < time <= end:
                total.update(counts)
        return total

    def through(self, call: TracedCall) -> Counter[str]:
        """From the start, up to the next call that was made once this one had ended."""
        later = (c.started_s for c in self.calls[call.index + 1 :] if c.started_s >= call.ended_s)
        return self.between(end=next(later, math.inf))


def focus_of(
    call: TracedCall, stack: tuple[str, ...], topic: str, hits: Sequence[TracedCall], ending: bool
) -> Focus:
    """The arguments are those of a `Breach` and its `Rule`."""
    damage = {_WORDS.get(aspect, "") for hit in hits for aspect in hit.changed}
    damage.update(name for hit in hits for name in hit.changed_arguments)
    until = math.inf if ending or call.index <= hits[0].index else call.started_s
    is_a_librarys = stack[:1] == call.stack[:1] and client_of(call) is not None
    return Focus(
        stack, _words(topic), _words(" ".join(damage)), hits[0].index, until, is_a_librarys
    )


def frames_of(focus: Focus, source: Source) -> list[ShownLine]:
    frames = [ShownLine(each, Line(each, source).code) for each in focus.stack[:MAX_FRAMES]]
    if more := len(focus.stack) - len(frames):
        frames[-1] = frames[-1]._replace(note=f"under {counted(more, 'more caller')}")
    return frames


def suspects(focus: Focus, faulted: Lines, clean: Lines, source: Source) -> list[ShownLine]:
    """The lines besides the frames that most likely have a part in it, in their files' order."""
    shown, oddities = focus.stack[:MAX_FRAMES], _oddities(focus, faulted, clean)
    since = faulted.between(faulted.calls[focus.hit].started_s, focus.until)
    names = (name for name in faulted.between(end=focus.until) if not _split(name)[1])
    lines = [Line(where, source) for where in dict.fromkeys((*names, *focus.stack))]
    frames = [Line(where, source) for where in focus.stack]
    depths = {frame.function: depth for depth, frame in enumerate(frames)}
    path = {each.where for frame in frames for each in (frame, *frame.blocks)}
    leading = path.union(*(_feeding([frame, *frame.blocks], lines) for frame in frames))
    setup = _feeding(frames[:1], lines, globally=True) if focus.is_a_librarys else set()
    other_calls = {call.origin for call in faulted.calls}
    scored = []
    for line in (each for each in lines if not (each.says_nothing or each.where in shown)):
        score, note = oddities.get(line.where, (0, ""))
        topic = focus.topic | focus.damage if line.where in since else focus.topic
        if line.is_loop and line.where in path and "loop" in topic:
            score, note = score + _ON_TOPIC, "repeats the call"
        if line.where in setup:
            score, note = score + _ON_TOPIC, note or "sets the call up"
        if line.where not in other_calls and (named := _words(line.code) & topic):
            score, note = score + _ON_TOPIC * min(len(named), 2), note or f"mentions {min(named)}"
        score -= _ONLY_A_TEST * line.is_test
        if score > 0 and line.function in depths:
            score += _IN_A_CALLER + _LEADS_TO_THE_CALL * (line.where in leading)
        if score >= _ENOUGH:
            # The innermost functions are plumbing that many calls share.
            scored.append(
                ((score, depths.get(line.function, -1), line.number, line.file), line, note)
            )
    listed = {*shown, *(line.where for _, line, _ in scored)}
    scored = [each for each in scored if not each[1].continues(listed)]
    best = sorted(scored, key=lambda each: each[0], reverse=True)[: MAX_SHOWN - len(shown)]
    best.sort(key=lambda each: (each[1].file, each[1].number))
    return [ShownLine(line.where, line.code, note) for _, line, note in best]


def _oddities(focus: Focus, faulted: Lines, clean: Lines) -> dict[str, tuple[int, str]]:
    """The lines that the fault made run otherwise, each with a score and a note."""
    hit = faulted.calls[focus.hit]
    usual, total = clean.between(), faulted.between()
    found = {}
    alike = (call for call in clean.calls if call.fingerprint == hit.step)
    if twin := min(alike, key=lambda call: abs(call.index - hit.index), default=None):
        for name in faulted.through(hit).keys() - clean.through(twin).keys():
            found[name] = _TOO_SOON, "ran sooner"
    since = faulted.between(hit.started_s, focus.until)
    for name in since:
        if total[name] > usual[name]:
            found.setdefault(name, (_MORE_OFTEN, "ran more often"))
    for name in sorted(since.keys() - usual.keys()):
        where, remark = _split(name)
        way = "meets the failure" if remark == "caught" else "takes another branch"
        found[where] = _NEW, way if where in usual else "only under the fault"
    return found


def _feeding(readers: Sequence[Line], lines: Sequence[Line], *, globally: bool = False) -> set[str]:
    """The lines of their function, or `globally` of its file too, that assign what they read."""
    scopes = {each.function for each in readers} | {(each.file, 0) for each in readers if globally}
    near = [line for line in lines if line.function in scopes]
    found: list[Line] = []
    for _ in range(_STEPS_BACK):
        read = {name for each in (*readers, *found) for name in each.names}
        found = [line for line in near if line.assigned & read]
    return {line.where for line in found}


def _split(name: str) -> tuple[str, str]:
    file, _, rest = name.rpartition(":")
    number, _, remark = rest.partition(" ")
    return f"{file}:{number}", remark


def _words(text: str) -> frozenset[str]:
    return frozenset(word.lower() for word in _WORD.findall(text))
