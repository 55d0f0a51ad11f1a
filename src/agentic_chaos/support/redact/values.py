"""What a value looks like, wherever it stands."""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import Literal, NamedTuple

MASK = "[redacted]"
JWT = re.compile(r"eyJ(?<![\w-]eyJ)[\w-]{8,}={0,2}\.[\w-]{8,}={0,2}\.[\w-]*", re.ASCII)
UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)

_MIN_OPAQUE = 16
# A longer word is an encoded file.
_MAX_OPAQUE = 2048
_WORD = re.compile(r"[\w+/-]{16,}", re.ASCII)
_RUN = re.compile(r"[A-Za-z0-9]{16,}")
_ESCAPE = re.compile(r"\\(?:u[0-9a-fA-F]{4}|[nrt])")


class Secret(NamedTuple):
    value: str
    kind: Literal["variable", "password", "token", "guess"]
    """A password may be weak enough to guess. A guess is known only by its origin."""
    name: str = ""
    """That of its variable, field, header or flag."""


def is_distinctive(value: str) -> bool:
    """Whether it can be replaced wherever it appears. "test" and "postgres" are also just words."""
    return len(value) >= 12 or (len(value) >= 6 and is_mixed(value))


def is_mixed(value: str) -> bool:
    return any(map(str.isdigit, value)) and any(map(str.isalpha, value))


def is_opaque(value: str) -> bool:
    """Whether it is one long word that no person would choose, as keys and random ids are."""
    if not _MIN_OPAQUE <= len(value) <= _MAX_OPAQUE or not _WORD.fullmatch(value.rstrip("=")):
        return False
    if "/" in value:  # Base64, or else a path.
        return not re.search(r"\A/|[_-]|(?:\A|/)[a-z]{4,}(?:/|\Z)", value) and _is_jumbled(value)
    runs = _RUN.findall(value)
    return bool(UUID.search(value)) or any(map(_is_serial, runs)) or _is_jumbled(value)


def opaque_words(text: str) -> Iterator[str]:
    text = without_escapes(text)
    if "eyJ" in text:
        yield from JWT.findall(text)
        text = JWT.sub(" ", text)
    for word in dict.fromkeys(_WORD.findall(text)):
        if is_opaque(word):
            yield word
        if "/" in word and len(word) <= _MAX_OPAQUE:
            yield from filter(is_opaque, word.split("/"))


def without_escapes(text: str) -> str:
    """The "n" of an escaped line break is no part of the next word."""
    return _ESCAPE.sub(" ", text.replace("\\/", "/"))


def _is_serial(run: str) -> bool:
    digits = sum(map(str.isdigit, run))
    return digits >= 2 and len(run) - digits >= 3


def _is_jumbled(word: str) -> bool:
    """Names change between digits, capitals and small letters once a word or so."""
    changes = sum(
        (a.isdigit() != b.isdigit() and a.isalnum() and b.isalnum())
        or (a.islower() and b.isupper())
        for a, b in pairwise(word)
    )
    return changes >= 5 and 4 * changes >= len(word)
