"""The clean run's answer, and whether a trial printed it too.

What stands around the model's words on a line is mostly the agent's account of the run: its time,
tokens, attempts, the model that it fell back to. A fault rightly changes that. It counts only
when a tool's reply never came through, since it may then show what the agent made up instead.
"""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from agentic_chaos.protocols.providers.conversation import ModelReply
from agentic_chaos.search.quotes import Quotes, Words, contains, sayings, was_printed, words_of


class Said(NamedTuple):
    """What the model said in the clean run."""

    last: Sequence[ModelReply]
    """The last reply; of conversations held at once, the last of each."""
    earlier: Sequence[ModelReply] = ()
    in_order: bool = True
    """False where a delay can change the order of the output."""


class Line(NamedTuple):
    text: str
    quotes: list[Words]
    steady: frozenset[str]
    """The words that it has in every clean run."""


class Answer:
    """The lines of output that quote the last model reply, and do so in every clean run."""

    def __init__(self, said: Said, outputs: Sequence[str]) -> None:
        self.replies = len(said.last)
        last = Quotes(said.last)
        self._quotes = Quotes([*said.last, *(reply for reply in said.earlier if reply.text)])
        first, *others = (
            [self._line(text) for text in _lines(output) if last.within(text)] for output in outputs
        )
        shown = min(_count_printed(said.last, output) for output in outputs)
        picks = 0 < shown < len(said.last)
        self.lines: list[Line] = []
        for line in first:
            twins = [[t for t in other if picks or _quotes_alike(line, t)] for other in others]
            if all(twins):
                words = (frozenset[str]().union(*(t.steady for t in each)) for each in twins)
                self.lines.append(line._replace(steady=line.steady.intersection(*words)))
        # Timing may decide which of several replies is picked, and decoration where lines break.
        loose = picks or any(_is_wrapped(reply, outputs[0]) for reply in said.last)
        self._last, self._enough = said.last, shown if loose else 0
        self._in_order = said.in_order
        if any(self.first_missing(output) for output in outputs):
            self._in_order = False

    def first_missing(self, stdout: str, unheard: Collection[str] = ()) -> str | None:
        """`unheard` has the words of the tools' replies that the trial never got."""
        if self._enough and not unheard and _count_printed(self._last, stdout) >= self._enough:
            return None
        texts = _lines(stdout)
        printed = [self._line(text) for text in texts]
        position = 0
        for line in self.lines:
            same = (n for n in range(position, len(texts)) if _same(line, printed[n], unheard))
            if (found := next(same, None)) is not None:
                position = found + 1 if self._in_order else 0
            elif not _is_a_count(line, printed):
                return line.text
        return None

    def _line(self, text: str) -> Line:
        return Line(text, self._quotes.within(text), frozenset(words_of(text)))


def _same(line: Line, printed: Line, unheard: Collection[str]) -> bool:
    lost = line.steady - printed.steady if unheard else ()
    return _quotes_alike(line, printed) and all(_is_bare(w) and w not in unheard for w in lost)


def _quotes_alike(line: Line, printed: Line) -> bool:
    """Single words also turn up by chance, so more of them do no harm."""
    ours, theirs = ([quote for quote in each.quotes if len(quote) > 1] for each in (line, printed))
    return ours == theirs and set(line.quotes) <= set(printed.quotes)


def _is_a_count(line: Line, printed: Sequence[Line]) -> bool:
    """A line such as "2 attempts" only seemed to quote a reply that says 2."""
    values = {word for quote in line.quotes for word in quote}
    if not all(map(_is_bare, values)):
        return False
    still_said = {word for each in printed for quote in each.quotes for word in quote}
    return values <= still_said and any(_form(each) == _form(line) for each in printed)


def _form(line: Line) -> list[bool | str]:
    return [_is_bare(word) or word for word in words_of(line.text)]


def _is_bare(word: str) -> bool:
    return word in ("true", "false", "null", "none") or any(map(str.isdigit, word))


def _count_printed(replies: Sequence[ModelReply], output: str) -> int:
    return sum(was_printed(reply, output) for reply in replies)


def _is_wrapped(reply: ModelReply, output: str) -> bool:
    lines = _lines(output)
    passages = (passage for text in sayings(reply) for passage in _lines(text))
    return was_printed(reply, output) and not all(
        any(contains(line, passage) for line in lines) for passage in passages
    )


def _lines(output: str) -> list[str]:
    return [line.strip() for line in output.splitlines() if line.strip()]
