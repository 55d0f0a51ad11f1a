"""The clean run's answer, and whether a trial printed it too."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from agentic_chaos.chaos.identity import leaves
from agentic_chaos.search.noise import Template, template_of
from agentic_chaos.wire.conversation import ModelReply
from agentic_chaos.wire.shapes import loads

_WORD = re.compile(r"\w+")
_NUMBER = re.compile(r"\d+(?:\.\d+)?")
# A line carries text from a reply if they share this many words in a row, or a whole line of it.
_RUN = 3


class Quotes:
    """Finds where a line of output quotes a reply, however it was wrapped or decorated."""

    def __init__(self, reply: ModelReply | None) -> None:
        self._runs: set[tuple[str, ...]] = set()
        for text in _sayings(reply):
            for passage in (text, *text.splitlines()):
                words = _WORD.findall(passage)
                starts = range(max(1, len(words) - _RUN + 1)) if words else ()
                self._runs.update(tuple(words[i : i + _RUN]) for i in starts)

    def spans(self, line: str) -> list[tuple[int, int]]:
        found = list(_WORD.finditer(line))
        words = [match[0] for match in found]
        spans: list[tuple[int, int]] = []
        for i in range(len(words)):
            sizes = range(min(_RUN, len(words) - i), 0, -1)
            if size := next((n for n in sizes if tuple(words[i : i + n]) in self._runs), 0):
                start, end = found[i].start(), found[i + size - 1].end()
                if spans and start <= spans[-1][1]:
                    start, end = spans[-1][0], max(end, spans.pop()[1])
                spans.append((start, end))
        return spans

    def quoted(self, line: str) -> list[str]:
        return [line[start:end] for start, end in self.spans(line)]

    def uncounted(self, line: str) -> str:
        """`line` without the numbers around its quotes: timings, tokens and attempts may differ."""
        pieces, position = [], 0
        for start, end in self.spans(line):
            pieces += [_NUMBER.sub("0", line[position:start]), line[start:end]]
            position = end
        return "".join(pieces) + _NUMBER.sub("0", line[position:])


class Line(NamedTuple):
    text: str
    template: Template | None
    """For a line with noise around its quotes."""


class Answer:
    """The lines of output that quote the last model reply, and are the same in every clean run."""

    def __init__(self, reply: ModelReply | None, outputs: Sequence[str]) -> None:
        self._quotes = quotes = Quotes(reply)
        first, *others = ([line for line in _lines(out) if quotes.spans(line)] for out in outputs)
        by_quote = [{tuple(quotes.quoted(line)): line for line in other} for other in others]
        self.lines: list[Line] = []
        for line in first:
            twins = [each.get(tuple(quotes.quoted(line))) for each in by_quote]
            if None not in twins:
                noisy = [twin for twin in twins if twin and twin != line]
                self.lines.append(Line(line, template_of(line, noisy) if noisy else None))
        if any(self.first_missing(output) for output in outputs):  # Their order is not stable.
            self.lines = self.lines[-1:]

    def first_missing(self, stdout: str, *, loosely: bool = False) -> str | None:
        """`loosely` ignores all but the quotes, for a trial whose accounting had to differ."""
        printed = iter(_lines(stdout))
        for line in self.lines:
            if not any(self._same(line, each, loosely) for each in printed):
                return line.text
        return None

    def _same(self, line: Line, printed: str, loosely: bool) -> bool:
        if printed == line.text:
            return True
        quotes = self._quotes
        if quotes.quoted(printed) != quotes.quoted(line.text):
            return False
        if loosely or (line.template and line.template.matches(printed)):
            return True
        return quotes.uncounted(printed) == quotes.uncounted(line.text)


def was_printed(reply: ModelReply, stdout: str) -> bool:
    printed = " ".join(_WORD.findall(stdout.replace("\\n", " ")))
    sayings = [" ".join(_WORD.findall(text)) for text in _sayings(reply)]
    return any(sayings) and all(saying in printed for saying in sayings)


def _sayings(reply: ModelReply | None) -> Iterator[str]:
    """A reply's text; or, where it is structured, its values."""
    if reply is None:
        return
    for text in [reply.text] if reply.text else [call.arguments for call in reply.tool_calls]:
        value = loads(text)
        if isinstance(value, dict | list):
            yield from (leaf for _, leaf in leaves(value))
        else:
            yield text


def _lines(output: str) -> list[str]:
    return [line.strip() for line in output.splitlines() if line.strip()]
