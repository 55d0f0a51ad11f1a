"""Secrets that say what they are. scripts/token_formats.py keeps the table of vendors' tokens."""

import json
import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from agentic_chaos.support.redact.values import JWT, opaque_words, without_escapes

_WORD = re.compile(r"[\w.~+/=$:-]{20,}", re.ASCII)
_PRIVATE_KEY = re.compile(r"-----BEGIN [A-Z0-9 ]{0,20}PRIVATE KEY[A-Z ]{0,6}-----([^-]{32,})")
_KEY_LINE = re.compile(r"[A-Za-z0-9+/]{16,}")
_WEBHOOK = re.compile(r"(?://hooks\.|[/.]webhooks?[/.])[^\s\"'<>\\]+")


def by_format(text: str) -> Iterator[str]:
    words = "\n".join(dict.fromkeys(_WORD.findall(without_escapes(text))))
    if not words:
        return
    yield from JWT.findall(words)
    for rest in _WEBHOOK.findall(text):
        yield from list(opaque_words(rest))[-1:]
    for key in _PRIVATE_KEY.findall(text):
        yield from _KEY_LINE.findall(without_escapes(key))
    lowered = words.lower()
    for keyword, pattern in _formats():
        if keyword in lowered:
            yield from (found[0] for found in _compiled(pattern).finditer(words))


@cache
def _formats() -> list[tuple[str, str]]:
    table = json.loads(Path(__file__).with_name("token_formats.json").read_bytes())
    return [(word.lower(), pattern) for _, words, pattern in table["formats"] for word in words]


@cache
def _compiled(pattern: str) -> re.Pattern[str]:
    """Vendors make their tokens longer over time, so a match runs to the end of its word."""
    bare = pattern.removeprefix("(?i)")
    flags = re.ASCII | (re.IGNORECASE if bare != pattern else 0)
    return re.compile(rf"(?<![A-Za-z0-9])(?:{bare})[\w-]*", flags)
