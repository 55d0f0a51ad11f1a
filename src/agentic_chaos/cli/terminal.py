"""Plain text for people: colour where there is a terminal, and nobody else's escapes."""

import os
from collections.abc import Iterable, Sequence

import typer

from agentic_chaos.text import printable

_COLOURS = {
    "passed": "green",
    "failed": "red",
    "inconclusive": "yellow",
    "high": "red",
    "medium": "yellow",
    "low": "cyan",
}


def say(text: str = "", *, tag: str = "", err: bool = False) -> None:
    """Print `text`, after a verdict or severity as its `tag`."""
    if tag:
        colour = None if os.environ.get("NO_COLOR") else _COLOURS[tag]
        tag = typer.style(tag.upper(), fg=colour, bold=True) + " "
    typer.echo(tag + printable(text), err=err)


def table(rows: Iterable[Sequence[object]], *, err: bool = False) -> None:
    cells = [[printable(" ".join(str(cell).split())) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = ("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)
    say("\n".join(f"  {line}" for line in lines), err=err)
