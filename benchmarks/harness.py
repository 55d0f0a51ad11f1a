"""What every benchmark needs: an environment for its peer, and a table for its figures."""

from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console
from rich.table import Table

from tests.support.environments import environment

__all__ = ["environment", "show"]


def show(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    table = Table(*header, box=box.MARKDOWN)
    for row in rows:
        table.add_row(*map(str, row))
    console = Console(width=160, markup=False, highlight=False)
    console.print(f"## {title}")
    console.print(table)
