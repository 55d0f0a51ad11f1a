"""Making other people's text safe and short enough to show in a terminal."""

import re
from collections.abc import Iterable

_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """`text` with terminal escapes and other controls spelled out. Tabs and newlines stay."""
    return _CONTROLS.sub(lambda found: ascii(found[0])[1:-1], text)


def excerpt(text: str, limit: int = 120) -> str:
    """One printable line of at most `limit` characters. Redact first: a cut secret is missed."""
    line = printable(" ".join(text[: limit * 20].split()))
    return line if len(line) <= limit else line[: limit - 1] + "…"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def shell_line(words: Iterable[str]) -> str:
    """One line to paste. Controls are spelled out in $'...', as bash and zsh read them."""
    import shlex

    return " ".join(shlex.quote(word) if word.isprintable() else _spelled(word) for word in words)


def _spelled(word: str) -> str:
    raw = word.encode(errors="surrogateescape")
    plain = (chr(b) if 32 <= b < 127 and b not in b"\\'" else f"\\x{b:02x}" for b in raw)
    return f"$'{''.join(plain)}'"
