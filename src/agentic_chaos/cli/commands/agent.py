"""`agentic-chaos agent`: as `chaos run`, and shows who called whom."""

from enum import Enum
from typing import Annotated

import typer

from agentic_chaos.cli.commands.options import BreakerOptions, ContractOptions, grouped
from agentic_chaos.cli.commands.script_options import Arguments, Script, ScriptOptions

app = typer.Typer(add_completion=False, no_args_is_help=True)


class Framework(str, Enum):
    GENERIC = "generic"
    LANGGRAPH = "langgraph"
    CREWAI = "crewai"
    AUTOGEN = "autogen"


@app.callback()
def _group() -> None:
    """Run a multi-agent script that uses wrap_tool and wrap_node."""


@app.command()
@grouped
def run(
    script: Script,
    options: ScriptOptions,
    limits: BreakerOptions,
    judging: ContractOptions,
    framework: Annotated[
        Framework,
        typer.Option(
            metavar="NAME",
            help=f"One of {', '.join(Framework)}. Named in the output; changes nothing.",
            case_sensitive=False,
        ),
    ] = Framework.GENERIC,
    arguments: Arguments = None,
) -> None:
    """Run a Python script inside one chaos session, and show its topology."""
    from agentic_chaos.cli.commands.script_run import run_script

    raise typer.Exit(
        run_script(script, arguments or [], options, limits, judging, framework=framework.value)
    )
