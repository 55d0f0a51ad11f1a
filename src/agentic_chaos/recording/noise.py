"""Text that differs between two runs that did the same thing: ids, clocks, paths."""

import re
from difflib import SequenceMatcher
from typing import NamedTuple

_TOKEN = re.compile(r"\w+(?:[.:+-]\w+)*|\s+|.", re.DOTALL)
# Aligning is quadratic. Past this many tokens, the whole stretch that differs is noise.
_MAX_ALIGNED_TOKENS = 2000
_GAP_SLACK = 40


class Template(NamedTuple):
    """Text with gaps where the noise was."""

    literals: tuple[str, ...]
    widest_gap: int
    spaced: bool
    """Whether a gap may hold white space."""

    def matches(self, text: str) -> bool:
        first, *middle, last = self.literals
        if not (text.startswith(first) and text.endswith(last)):
            return False
        position, end = len(first), len(text) - len(last)
        for literal in middle:
            found = text.find(literal, position, end)
            if found < 0 or not self._fits(text[position:found]):
                return False
            position = found + len(literal)
        return position <= end and self._fits(text[position:end])

    def _fits(self, gap: str) -> bool:
        return len(gap) <= self.widest_gap and (self.spaced or len(gap.split()) <= 1)


def template_of(text: str, others: list[str]) -> Template:
    """What `text` has in common with each of `others`, which differ from it."""
    tokens = tokens_of(text)
    noisy = [False] * (2 * len(tokens) + 1)  # Odd places are tokens; even ones lie between them.
    gaps = []
    for other in others:
        theirs = tokens_of(other)
        for start, end, their_start, their_end in differences(tokens, theirs):
            noisy[2 * start : 2 * end + 1] = [True] * (2 * (end - start) + 1)
            gaps += ["".join(tokens[start:end]), "".join(theirs[their_start:their_end])]
    literals: list[list[str]] = [[]]
    for place, is_noise in enumerate(noisy):
        if is_noise and not (place and noisy[place - 1]):
            literals.append([])
        elif place % 2 and not is_noise:
            literals[-1].append(tokens[place // 2])
    template = Template(
        tuple(map("".join, literals)),
        2 * max(map(len, gaps)) + _GAP_SLACK,
        any(len(gap.split()) > 1 for gap in gaps),
    )
    if all(map(template.matches, (text, *others))):
        return template
    # A short literal also occurs inside a gap, so keep only the ends.
    ends = template.literals[0], template.literals[-1]
    return Template(ends, max(map(len, (text, *others))) + _GAP_SLACK, True)


def tokens_of(text: str) -> list[str]:
    return _TOKEN.findall(text)


def differences(ours: list[str], theirs: list[str]) -> list[tuple[int, int, int, int]]:
    """Where each stretch that differs starts and ends, in ours and then in theirs."""
    if len(ours) == len(theirs):
        pairs = enumerate(zip(ours, theirs, strict=True))
        return [(i, i + 1, i, i + 1) for i, (one, other) in pairs if one != other]
    shortest = min(len(ours), len(theirs))
    head = next((i for i in range(shortest) if ours[i] != theirs[i]), shortest)
    room = shortest - head
    tail = next((i for i in range(room) if ours[-1 - i] != theirs[-1 - i]), room)
    left, right = ours[head : len(ours) - tail], theirs[head : len(theirs) - tail]
    if max(len(left), len(right)) > _MAX_ALIGNED_TOKENS:
        return [(head, head + len(left), head, head + len(right))]
    changes = SequenceMatcher(str.isspace, left, right, autojunk=False).get_opcodes()
    return [
        (head + i, head + j, head + k, head + m) for tag, i, j, k, m in changes if tag != "equal"
    ]


class Noise:
    """What calibration has learnt of requests. A `place` names a field of one kind of request."""

    def __init__(self) -> None:
        self._samples: dict[tuple[str, str], list[str]] = {}
        self._templates: dict[str, dict[str, Template]] = {}

    def learn(self, place: str, recorded: str, seen: str) -> None:
        samples = self._samples.setdefault((place, recorded), [])
        samples.append(seen)
        self._templates.setdefault(place, {})[recorded] = template_of(recorded, samples)

    def quieten(self, place: str, text: str) -> str:
        """The same for any two texts that differ only in noise."""
        fitting = [each for each in self._templates.get(place, {}).values() if each.matches(text)]
        if not fitting:
            return text
        closest = max(fitting, key=lambda template: sum(map(len, template.literals)))
        return "\0".join(closest.literals)
