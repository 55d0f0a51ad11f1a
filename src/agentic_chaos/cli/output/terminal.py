"""Plain text for people: colour where there is a terminal, and nobody else's escapes."""

import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TextIO

from agentic_chaos.support.errors import UsageError
from agentic_chaos.support.text import printable

_RED, _GREEN, _YELLOW, _CYAN = 31, 32, 33, 36
_COLOURS = {
    "passed": _GREEN,
    "failed": _RED,
    "inconclusive": _YELLOW,
    "high": _RED,
    "medium": _YELLOW,
    "low": _CYAN,
}


def say(text: str = "", *, tag: str = "", err: bool = False) -> None:
    """Print `text`, after a verdict or severity as its `tag`."""
    stream = sys.stderr if err else sys.stdout
    line = printable(text)
    if tag and stream.isatty() and not os.environ.get("NO_COLOR"):
        line = f"\x1b[1;{_COLOURS[tag]}m{tag.upper()}\x1b[0m {line}"
    elif tag:
        line = f"{tag.upper()} {line}"
    write_line(line, stream)


def write_line(line: str, stream: TextIO) -> None:
    """A reader that has left, as `head` does, costs neither the results nor the exit code."""
    encoding = stream.encoding or "utf-8"
    try:
        print(line.encode(encoding, "replace").decode(encoding), file=stream, flush=True)
    except OSError:
        with open(os.devnull, "wb") as nowhere:
            os.dup2(nowhere.fileno(), stream.fileno())


def open_missing_streams() -> None:
    """A closed standard stream would lend its number to the next pipe or socket."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            descriptor = os.open(os.devnull, os.O_RDWR)
            os.set_inheritable(descriptor, True)
            setattr(sys, name, os.fdopen(descriptor, mode))


@contextmanager
def refusing_bad_input() -> Iterator[None]:
    try:
        yield
    except UsageError as error:
        say(f"Error: {error}", err=True)
        sys.exit(2)


def table(rows: Iterable[Sequence[object]], *, err: bool = False) -> None:
    cells = [[printable(" ".join(str(cell).split())) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = ("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)
    say("\n".join(f"  {line}" for line in lines), err=err)
