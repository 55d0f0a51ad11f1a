"""`agentic-chaos contracts`: the contracts, and their verdicts on a saved report."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from agentic_chaos.cli.commands.script_options import refusing_bad_input
from agentic_chaos.cli.output.contracts import print_contracts
from agentic_chaos.support.files import check_outputs, write_json

app = typer.Typer(
    add_completion=False, no_args_is_help=True, help="List contracts, or check a saved report."
)


@app.command("list")
def list_contracts() -> None:
    """List every contract with its parameters."""
    from agentic_chaos.contracts import describe_contracts

    for contract in describe_contracts():
        typer.echo(f"{contract['name']} ({contract['class']})\n  {contract['summary']}")
        parameters = [
            f"{name} (required)" if name in contract["positional"] else name
            for name in contract["parameters"]
        ]
        if parameters:
            typer.echo(f"  Parameters: {', '.join(parameters)}")


@app.command()
def check(
    report: Annotated[Path, typer.Argument(metavar="REPORT", help="A saved chaos report.")],
    contract: Annotated[
        list[str], typer.Option(metavar="SPEC", help="A contract, such as max_retries:3.")
    ],
    baseline: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A saved report to compare with.")
    ] = None,
    save: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Save the results as JSON.")
    ] = None,
) -> None:
    """Check a saved report. Exits 1 unless every contract passes."""
    from agentic_chaos.contracts import check_contracts

    with refusing_bad_input():
        check_outputs([save], inputs=[report, baseline])
        verdicts = check_contracts(report, contract, baseline=baseline)
        print_contracts(verdicts, sys.stdout)
        if save:
            write_json(save, verdicts.as_json())
    raise typer.Exit(0 if verdicts.passed else 1)
