"""Whether a recording is of the command at hand."""

import os
import re
import shlex
from collections.abc import Iterable, Sequence

from agentic_chaos.recording.file import Recording
from agentic_chaos.support.errors import UsageError
from agentic_chaos.support.redact import MASK
from agentic_chaos.support.redact.replacer import Replacer

_INTERPRETER = re.compile(r"(?:.*[/\\])?(python|pypy|node)[\d.]*[tw]?(?:\.exe)?", re.IGNORECASE)
_LOCAL_PORT = re.compile(r"(?:127\.0\.0\.1|localhost):\d+")


def is_of_command(recording: Recording, command: Sequence[str]) -> bool:
    """A recording that names no command may be of any."""
    return not recording.commands or stored_command(recording, command) is not None


def stored_command(recording: Recording, command: Sequence[str]) -> Sequence[str] | None:
    """The recording's command that differs from this one only in its secrets and paths."""
    masks = masks_for(recording.stand_ins)
    for stored in recording.commands:
        masked = map(masks.replace, stored)
        if len(stored) == len(command) and all(map(_is_same_word, masked, command)):
            return stored
    return None


def masks_for(stand_ins: Iterable[str]) -> Replacer:
    masks = Replacer()
    for stand_in in stand_ins:
        masks.add(stand_in, MASK, respell=False)
    return masks


def behind_masks(masked: str, text: str) -> list[str] | None:
    """What `text` has at each mask, if it has all the rest."""
    first, *literals = masked.split(MASK)
    if not text.startswith(first):
        return None
    values, start = [], len(first)
    for number, literal in enumerate(literals, 1):
        find = text.rfind if number == len(literals) else text.find
        if (end := find(literal, start + 1)) < 0:
            return None
        values.append(text[start:end])
        start = end + len(literal)
    return values if start == len(text) else None


def require_same_command(recording: Recording, command: Sequence[str], source: str) -> None:
    if not is_of_command(recording, command):
        raise UsageError(
            f"{source} is of another command: {shlex.join(recording.commands[0])}. "
            "Explore this one again, with --out DIR to keep both."
        )


def _is_same_word(*words: str) -> bool:
    """A file may be named from another folder, and a local server be on another port."""
    plain = (_LOCAL_PORT.sub("loopback", _INTERPRETER.sub(r"\1", word)) for word in words)
    shorter, longer = sorted(map(os.path.normpath, plain), key=len)
    masked = behind_masks(shorter, longer) or behind_masks(longer, shorter)
    return longer == shorter or longer.endswith(os.sep + shorter) or bool(masked)
