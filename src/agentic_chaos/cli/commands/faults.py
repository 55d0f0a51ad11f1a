"""`agentic-chaos faults`: the catalogue."""

from typing import Annotated

import typer

app = typer.Typer(add_completion=False)

_SOUND_AGENT = {
    "harmless": "a sound agent gives the same answer",
    "transient": "a sound agent tries again, and gives the same answer",
    "corrupt": "a sound agent gives the same answer, or stops on purpose",
    "permanent": "a sound agent falls back, or stops promptly and loudly",
    "interruption": "a sound agent keeps its history valid, and finishes when it is resumed",
    "semantic": "an agent cannot notice, so only your own check can judge",
}
_RARE = "A rare fault belongs to gateways and compatible servers. Only harm keeps its severity."


@app.command()
def faults(
    name: Annotated[
        str | None, typer.Argument(metavar="[NAME]", help="Show this fault and its parameters.")
    ] = None,
) -> None:
    """List the faults, by what a sound agent does about them."""
    from agentic_chaos.chaos.faults.registry import load_plugins

    load_plugins()
    if name is None:
        _show_catalogue()
    else:
        _show_fault(name)


def _show_catalogue() -> None:
    from agentic_chaos.chaos.faults.registry import FAULT_REGISTRY

    width = max(map(len, FAULT_REGISTRY)) + 1
    for category, expected in _SOUND_AGENT.items():
        typer.echo(f"{typer.style(category, bold=True)}: {expected}")
        for name, fault in FAULT_REGISTRY.items():
            if fault.category == category:
                marked = name if fault.by_default else f"{name}*"
                typer.echo(f"  {marked:<{width}}  {fault.summary}{' (rare)' * fault.rare}")
        typer.echo()
    typer.echo(_RARE)
    typer.echo("* Used only when named. `agentic-chaos faults NAME` shows a fault's parameters.")


def _show_fault(name: str) -> None:
    from agentic_chaos.chaos.faults.registry import fault_named
    from agentic_chaos.support.signatures import signature

    fault = fault_named(name)
    typer.echo(f"{typer.style(fault.name, bold=True)}: {fault.summary}")
    typer.echo(f"Class: {fault.category}; {_SOUND_AGENT[fault.category]}.")
    if fault.rare:
        typer.echo(_RARE)
    typer.echo(f"Python: {fault.__module__}.{fault.__name__}")
    typer.echo(f"Parameters, for [profiles.NAME.parameters.{fault.name}] in chaos.toml:")
    built = fault()
    for parameter in signature(fault).parameters.values():
        typer.echo(f"  {parameter.name} = {getattr(built, parameter.name, parameter.default)!r}")
