"""Where a program's output quotes a model's reply, however it was escaped or decorated."""

import re
from collections.abc import Iterable, Iterator

from agentic_chaos.protocols.identity import leaves
from agentic_chaos.protocols.json_data import loads
from agentic_chaos.protocols.providers.conversation import ModelReply

Words = tuple[str, ...]

_WORD = re.compile(r"\d+(?:[.:]\d+)+|\w+")
_COLOUR = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
_ESCAPE = re.compile(r"\\+(?:[nrt]|u[0-9a-fA-F]{4})")
# A line carries text from a reply if they share this many words in a row, or a whole line of it.
_RUN = 3


def words_of(text: str) -> Words:
    """Letter case, JSON's escapes and a terminal's colours make no difference."""
    plain = _ESCAPE.sub(_unescaped, _COLOUR.sub("", text))
    return tuple(_WORD.findall(plain.casefold()))


def _unescaped(escape: re.Match[str]) -> str:
    code = escape[0].lstrip("\\")[1:]
    return chr(int(code, 16)) if code else " "


class Quotes:
    def __init__(self, replies: Iterable[ModelReply]) -> None:
        self._runs: set[Words] = set()
        for text in (saying for reply in replies for saying in sayings(reply)):
            for passage in (text, *text.splitlines()):
                words = words_of(passage)
                starts = range(max(1, len(words) - _RUN + 1)) if words else ()
                self._runs.update(words[i : i + _RUN] for i in starts)

    def within(self, line: str) -> list[Words]:
        """Each stretch of `line` that the replies also have."""
        words = words_of(line)
        spans: list[tuple[int, int]] = []
        for start in range(len(words)):
            sizes = range(min(_RUN, len(words) - start), 0, -1)
            if size := next((n for n in sizes if words[start : start + n] in self._runs), 0):
                if spans and start < spans[-1][1]:
                    spans[-1] = spans[-1][0], max(start + size, spans[-1][1])
                else:
                    spans.append((start, start + size))
        return [words[start:end] for start, end in spans]


def was_printed(reply: ModelReply, stdout: str) -> bool:
    said = list(sayings(reply))
    return any(map(words_of, said)) and all(contains(stdout, text) for text in said)


def contains(output: str, text: str) -> bool:
    # A continued reply begins in the middle of a word, so only its end must be a word's.
    return f"{' '.join(words_of(text))} " in f"{' '.join(words_of(output))} "


def sayings(reply: ModelReply) -> Iterator[str]:
    """A reply's text; or, where it is structured, its values."""
    for text in [reply.text] if reply.text else [call.arguments for call in reply.tool_calls]:
        value = loads(text)
        if isinstance(value, dict | list):
            yield from (leaf for _, leaf in leaves(value))
        else:
            yield text
