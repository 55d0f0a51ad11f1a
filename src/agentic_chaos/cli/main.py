"""The `agentic-chaos` command. Only the module of the command that was asked for is loaded."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from agentic_chaos.errors import UsageError
from agentic_chaos.text import printable
from agentic_chaos.version import __version__

# Each names a module of this package that has a Typer `app`.
COMMANDS = (
    "demo",
    "explore",
    "replay",
    "run",
    "proxy",
    "mcp",
    "mock",
    "faults",
    "report",
    "chaos",
    "agent",
    "contracts",
)


class _LazyCommands(TyperGroup):
    def list_commands(self, ctx: Any) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        if cmd_name not in COMMANDS:
            return None
        command = typer.main.get_command(import_module(f"agentic_chaos.cli.{cmd_name}").app)
        command.name = cmd_name
        return command

    def main(self, args: Any = None, *rest: Any, **options: Any) -> Any:
        if args is None and sys.argv[1:2] == ["run"]:
            _run_directly(sys.argv[2:])
        return super().main(args, *rest, **options)

    def invoke(self, ctx: Any) -> Any:
        with _refusing_bad_input():
            return super().invoke(ctx)


@contextmanager
def _refusing_bad_input() -> Iterator[None]:
    try:
        yield
    except UsageError as error:
        typer.echo(f"Error: {printable(str(error))}", err=True)
        raise typer.Exit(2) from error


def _run_directly(words: list[str]) -> None:
    """Exits, unless the words are for Typer to read."""
    gc.disable()  # Imports leave no garbage, so looking for it, now or at exit, only takes time.
    from agentic_chaos.cli.run import run
    from agentic_chaos.cli.shortcut import read_arguments

    import_module("agentic_chaos.runs.single")
    gc.freeze()
    gc.enable()
    if given := read_arguments(run, words):
        try:
            with _refusing_bad_input():
                run(**given)
        except typer.Exit as ending:
            sys.exit(ending.exit_code)
        except KeyboardInterrupt:
            sys.exit(130)


app = typer.Typer(
    cls=_LazyCommands, add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False
)


def _show_version(asked: bool) -> None:
    if asked:
        typer.echo(f"agentic-chaos {__version__}")
        raise typer.Exit


@app.callback()
def _main(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Break an LLM agent's calls on purpose, and judge what it does."""


if __name__ == "__main__":
    app()
