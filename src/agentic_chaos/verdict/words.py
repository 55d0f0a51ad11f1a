"""Text as words, however it was escaped, coloured or laid out."""

import re
from collections.abc import Iterable, Iterator

# Scripts with no spaces, and symbols such as a tick, count character by character.
_SINGLE = "\u2600-\u27bf\u3040-\u30ff\u3400-\u9fff\U0001f300-\U0001faff"
_LETTERS = rf"[^\W{_SINGLE}]"
_WORD = re.compile(
    rf"(?:(?<![\w-])-(?=\d))?{_LETTERS}+(?:(?:-|(?<=\d)[.:])\d{_LETTERS}*)*|[{_SINGLE}]"
)
_COLOUR = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
_ESCAPE = re.compile(r"\\+[nrt]|(?:\\+u[0-9a-fA-F]{4})+")
_PIECE = re.compile(r'(?:(?<=": ")|(?<=":"))(?:[^"\\]|\\.)*|(?<=\Adata: )[^{].*')
_MAX_EVENT_CHARACTERS = 2000
_LITERALS = frozenset({"true", "false", "null", "none", "nan", "undefined"})
_LITERAL = re.compile("|".join(_LITERALS))


def words_of(text: str) -> list[str]:
    return _WORD.findall(plain(text))


def plain(text: str) -> str:
    return _ESCAPE.sub(_unescaped, _COLOUR.sub("", text)).casefold()


def streamed_texts(output: str) -> Iterator[str]:
    """The pieces, put together, of each run of printed events that differ only in one string."""
    runs: dict[tuple[str, str], list[str]] = {}
    for line in [*(each for each in output.splitlines() if each.startswith(("data:", "{"))), ""]:
        pieces = _PIECE.finditer(line) if len(line) <= _MAX_EVENT_CHARACTERS else ()
        framed = {(line[: each.start()], line[each.end() :]): each[0] for each in pieces}
        yield from ("".join(run) for frame, run in runs.items() if frame not in framed)
        runs = {frame: runs.get(frame, []) for frame in framed}
        for frame, piece in framed.items():
            runs[frame].append(piece)


def phrase_of(words: Iterable[str]) -> str:
    """In this form, `in` tells whether one run of words holds another."""
    return f" {' '.join(words)} "


def is_number(word: str) -> bool:
    return word.lstrip("-")[0].isdigit()


def is_value(word: str) -> bool:
    """Whether it is data, as opposed to a word that could explain something."""
    return not _LITERAL.sub("", word) or any(map(str.isdigit, word))


def is_commonplace(word: str) -> bool:
    """Whether two texts may well share it by chance."""
    return word in _LITERALS or (len(word) == 1 and word.isdigit())


def _unescaped(escape: re.Match[str]) -> str:
    units = escape[0].replace("\\", "").split("u")[1:]
    return bytes.fromhex("".join(units)).decode("utf-16-be", "replace") or " "
