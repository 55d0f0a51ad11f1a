"""The `agentic-chaos` command. Only the module of the command that was asked for is loaded."""

from importlib import import_module
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from agentic_chaos.cli.output.terminal import open_missing_streams, refusing_bad_input
from agentic_chaos.support.version import __version__

# Each names a module of `commands` that has a Typer `app`.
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
    "drift",
)


class _LazyCommands(TyperGroup):
    def list_commands(self, ctx: Any) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        if cmd_name not in COMMANDS:
            return None
        module = import_module(f"agentic_chaos.cli.commands.{cmd_name}")
        command = typer.main.get_command(module.app)
        command.name = cmd_name
        _hide_python_types(command, ctx)
        return command

    def format_help(self, ctx: Any, formatter: Any) -> None:
        _hide_python_types(self, ctx)
        super().format_help(ctx, formatter)

    def invoke(self, ctx: Any) -> Any:
        with refusing_bad_input():
            return super().invoke(ctx)


def _hide_python_types(command: Any, ctx: Any) -> None:
    """Typer's help would show `<bool>` beside a flag, and `<list[str]>` beside an argument."""
    for parameter in command.get_params(ctx):
        if parameter.param_type_name == "argument" or parameter.is_flag:
            parameter.display_type_rich = lambda ctx: None
    for subcommand in getattr(command, "commands", {}).values():
        _hide_python_types(subcommand, ctx)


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


def main() -> None:
    open_missing_streams()
    app()


if __name__ == "__main__":
    main()
