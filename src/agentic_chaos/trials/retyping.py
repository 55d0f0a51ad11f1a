"""What a user would type again into an agent that was interrupted and resumed."""

import re
from collections.abc import Iterable

from agentic_chaos.chaos.attempt import Attempt

# Commands and confirmations never reach the model, and so many in a row are passed over.
_MAX_UNSENT_LINES = 50


def rest_of(given: bytes, attempts: Iterable[Attempt]) -> bytes:
    """`given`, from the turn that reached the model last. A turn may be many lines."""
    lines = given.splitlines(keepends=True)
    texts = [line.decode(errors="replace").strip() for line in lines]
    start = sent = 0
    for told in dict.fromkeys(map(_last_user_turn, attempts) if lines else ()):
        ahead = range(sent, min(len(lines), sent + _MAX_UNSENT_LINES))
        if (first := next((n for n in ahead if _holds(told, texts[n])), None)) is not None:
            start, sent, offset = first if sent else 0, first, 0
            while sent < len(lines) and (found := told.find(texts[sent], offset)) >= 0:
                sent, offset = sent + 1, found + len(texts[sent])
    return b"".join(lines[start:])


def _holds(told: str, line: str) -> bool:
    return bool(line and line in told and re.search(rf"(?<!\w){re.escape(line)}(?!\w)", told))


def _last_user_turn(attempt: Attempt) -> str:
    call = attempt.call
    turns = call.dialect.turns(call.json or {}) if call.dialect else []
    return next((turn.text for turn in reversed(turns) if turn.role == "user" and turn.text), "")
