"""`agentic-chaos run`, as Typer presents it. A well-formed line goes round it: see `shortcut`."""

import typer

from agentic_chaos.cli import options
from agentic_chaos.cli.run_command import run

app = typer.Typer(add_completion=False)
app.command(context_settings=options.TAKES_COMMAND)(options.grouped(run))
