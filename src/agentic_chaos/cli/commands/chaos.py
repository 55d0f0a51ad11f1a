"""`agentic-chaos chaos`: an instrumented script under faults."""

import typer

from agentic_chaos.cli.commands.options import BreakerOptions, ContractOptions, grouped
from agentic_chaos.cli.commands.script_options import Arguments, Script, ScriptOptions

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    help="Run a script that uses chaos_call and the other wrappers.",
)


@app.command()
@grouped
def run(
    script: Script,
    options: ScriptOptions,
    limits: BreakerOptions,
    judging: ContractOptions,
    arguments: Arguments = None,
) -> None:
    """Run a Python script inside one chaos session."""
    from agentic_chaos.cli.commands.script_run import run_script

    raise typer.Exit(run_script(script, arguments or [], options, limits, judging))


@app.command("list-faults")
def list_faults() -> None:
    """List the faults' names."""
    from agentic_chaos.chaos.faults.registry import FAULT_REGISTRY, load_plugins

    load_plugins()
    for name in sorted(FAULT_REGISTRY):
        typer.echo(f"- {name}")
