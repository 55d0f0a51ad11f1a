"""The words that the agent prints with no fault, and which of them a trial lacks.

Whole lines are compared first, so that only those that differ are ever split into words.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property, reduce
from itertools import pairwise
from operator import and_
from typing import NamedTuple

from agentic_chaos.verdict.provenance import Origin, Provenance
from agentic_chaos.verdict.trace import Field
from agentic_chaos.verdict.words import is_number, words_of

Lines = Counter[str]
Slot = tuple[str, str]
"""The words on either side of a number."""


class Missing(NamedTuple):
    word: str
    origin: Origin
    line: str


class Difference(NamedTuple):
    missing: list[Missing]
    added: Counter[str]
    """The words that the trial printed beyond the stable ones."""
    new_lines: list[str]


class StableOutput:
    """`outputs` are from runs with no fault, and `disturbed` from runs with harmless ones."""

    def __init__(
        self, outputs: Sequence[str], disturbed: Sequence[str], replies: Sequence[Sequence[Field]]
    ) -> None:
        runs = [Counter(output.splitlines()) for output in (*outputs, *disturbed)]
        self._replies = replies
        self._lines = reduce(and_, runs)
        self._varying = [run - self._lines for run in runs]
        counts = list(map(_count_words, self._varying))
        self._varying_words = reduce(and_, counts[: len(outputs)])
        for word in self._varying_words - reduce(and_, counts):
            if is_number(word) and word not in self._provenance.words:
                self._varying_words[word] = min(count[word] for count in counts)

    @property
    def is_empty(self) -> bool:
        return not (+self._varying_words or any(map(words_of, self._lines)))

    def quotes_a_reply(self, stdout: str) -> bool:
        lines = map(words_of, stdout.splitlines())
        return any(Origin.REPLY in self._provenance.origins(words) for words in lines)

    def compare(self, stdout: str) -> Difference:
        lines = Counter(stdout.splitlines())
        gone, new = self._lines - lines, lines - self._lines
        expected, printed = self._varying_words + _count_words(gone), _count_words(new)
        lacking, added = expected - printed, printed - expected
        if not lacking:
            return Difference([], added, list(new))
        old = gone + self._varying[0]
        for pieces in _rejoined(old, new):
            lacking -= Counter(pieces)
        return Difference(self._blame(lacking, old, "\n".join(new)), added, list(new))

    def _blame(self, lacking: Counter[str], lines: Lines, new_text: str) -> list[Missing]:
        """Of a word that stood in several places, the least telling are taken to be missing."""
        places: list[Missing] = []
        for line, times in lines.items():
            words = words_of(line)
            if lacking.keys().isdisjoint(words):
                continue
            # Other text may run into a line, and so spoil its first or last word.
            edges = {words[0], words[-1]} & lacking.keys()
            whole = len(words) > 2 and lacking.keys() & words == edges
            whole = whole and not any(map(is_number, edges)) and line.strip() in new_text
            origins = self._provenance.origins(words)
            for word, origin, slot in zip(words, origins, _slots(words), strict=True):
                if word in lacking:
                    moves = origin is Origin.OWN and is_number(word)
                    moves = moves and (":" in word or slot in self._moving)
                    places += [
                        Missing(word, Origin.MOVING if whole or moves else origin, line)
                    ] * times
        missing = []
        for place in sorted(places, key=lambda each: each.origin):
            lacking[place.word] -= 1
            if lacking[place.word] >= 0 and place.origin is not Origin.MOVING:
                missing.append(place)
        return missing

    @cached_property
    def _provenance(self) -> Provenance:
        return Provenance(self._replies)

    @cached_property
    def _moving(self) -> set[Slot]:
        """Where one timing moves, another of the same wording stood still only by chance."""
        runs = [
            {
                pair
                for words in map(words_of, lines)
                for pair in zip(_slots(words), words, strict=True)
            }
            for lines in self._varying
        ]
        differing = set.union(*runs) - set.intersection(*runs)
        return {slot for slot, word in differing if is_number(word) and any(slot)}


def _count_words(lines: Lines) -> Counter[str]:
    return Counter(words_of("\n".join(lines.elements())))


def _slots(words: list[str]) -> Iterator[Slot]:
    plain = ["", *("" if is_number(word) else word for word in words), ""]
    return zip(plain, plain[2:], strict=False)


def _rejoined(old: Lines, new: Lines) -> Iterator[tuple[str, ...]]:
    """The words of `old` that `new` still has, but with a line break elsewhere inside them."""
    whole = _count_words(new)
    seams = set(map("".join, _seams(new)))
    yield from ((word,) for word in seams)
    yield from (pair for pair in _seams(old) if "".join(pair) in seams or "".join(pair) in whole)


def _seams(lines: Lines) -> Iterator[tuple[str, str]]:
    for one, other in pairwise(lines):
        if one[-1:].isalnum() and other[:1].isalnum():
            yield from zip(words_of(one[-200:])[-1:], words_of(other[:200]), strict=False)
