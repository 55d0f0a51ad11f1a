"""Which words of the agent's output came from its replies."""

from collections.abc import Iterable, Sequence
from enum import IntEnum

from agentic_chaos.verdict.trace import Field
from agentic_chaos.verdict.words import is_commonplace, is_number, words_of

# This many words in a row are a quote, and no coincidence.
_RUN = 3
_MIN_TELLING_LETTERS = 4


class Origin(IntEnum):
    """In order of how much it matters if such a word is missing."""

    MOVING = 0
    """A number that a harmless fault changes, such as a timing."""
    OWN = 1
    """The agent's own text, or a value that it computed."""
    MAYBE_REPLY = 2
    """A reply has the word, which may be chance."""
    REPLY = 3


class Provenance:
    def __init__(self, replies: Iterable[Sequence[Field]]) -> None:
        self.words: set[str] = set()
        self._quotes: set[tuple[str, ...]] = set()
        for reply in replies:
            for path, text in reply:
                words = words_of(text)
                self.words.update(words)
                self._quotes.update(zip(*(words[n:] for n in range(_RUN)), strict=False))
                if len(words) == 1 and is_commonplace(words[0]) and len(reply) > 1:
                    # A 1 or a false is known by the name that it is printed under.
                    self._quotes.add((*words_of(path)[-1:], *words))
                elif 0 < len(words) < _RUN:
                    self._quotes.add(tuple(words))

    def origins(self, line: Sequence[str]) -> list[Origin]:
        found = list(map(self._alone, line))
        for start in range(len(line)):
            for size in range(1, _RUN + 1):
                if (quote := tuple(line[start : start + size])) in self._quotes:
                    found[start : start + len(quote)] = [Origin.REPLY] * len(quote)
        return found

    def _alone(self, word: str) -> Origin:
        if word not in self.words or is_commonplace(word):
            return Origin.OWN
        if is_number(word):
            return Origin.REPLY
        return Origin.MAYBE_REPLY if len(word) >= _MIN_TELLING_LETTERS else Origin.OWN
