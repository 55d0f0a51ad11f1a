"""Whether a recording is of the command at hand."""

import os
import re
import shlex
from collections.abc import Sequence

from agentic_chaos.recording.file import Recording
from agentic_chaos.support.errors import UsageError

_INTERPRETER = re.compile(r"(?:.*[/\\])?(python|pypy|node)[\d.]*[tw]?(?:\.exe)?", re.IGNORECASE)
_LOCAL_PORT = re.compile(r"(?:127\.0\.0\.1|localhost):\d+")


def is_of_command(recording: Recording, command: Sequence[str]) -> bool:
    """`command` is redacted. A recording that names none may be of any."""
    return not recording.commands or any(
        len(stored) == len(command) and all(map(_is_same_word, stored, command))
        for stored in recording.commands
    )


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
    return longer == shorter or longer.endswith(os.sep + shorter)
