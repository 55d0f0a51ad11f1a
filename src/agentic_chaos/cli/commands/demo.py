"""`agentic-chaos demo`: an offline tour."""

from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer(add_completion=False)


@app.command()
def demo(
    out: Annotated[
        Path, typer.Option(metavar="DIR", help="The folder for the agents and their reports.")
    ] = Path(".agentic-chaos", "demo"),
) -> None:
    """Take an offline tour: explore a fragile agent, then a sound one. Needs no key."""
    from agentic_chaos.cli.commands.demo_tour import tour

    raise typer.Exit(0 if tour(out) else 1)
