"""`agentic-chaos proxy`: faults for any client that can be given a base URL."""

import sys
from typing import TYPE_CHECKING, Annotated

import typer

from agentic_chaos.cli.options import (
    BreakerOptions,
    ContractOptions,
    DryRun,
    FaultOptions,
    Save,
    ScopeOptions,
    grouped,
    option,
)
from agentic_chaos.text import counted, printable

if TYPE_CHECKING:
    from agentic_chaos.chaos.engine import WireEngine

app = typer.Typer(add_completion=False)


@app.command()
@grouped
def proxy(
    upstream: Annotated[str, option("Traffic", "The service to forward to.", "URL")],
    faults: FaultOptions,
    scope: ScopeOptions,
    limits: BreakerOptions,
    contracts: ContractOptions,
    port: Annotated[int, option("Traffic", "The port to listen on; 0 picks one.", "N")] = 8888,
    host: Annotated[str, option("Traffic", "The address to listen on.", "ADDRESS")] = "127.0.0.1",
    dry_run: DryRun = False,
    save: Save = None,
) -> None:
    """Forward to one upstream and break calls on the way, until Ctrl-C."""
    from agentic_chaos.chaos.context import ChaosSession
    from agentic_chaos.chaos.engine import WireEngine
    from agentic_chaos.cli.session_report import Deliverables
    from agentic_chaos.traffic.proxy import serve

    plan = faults.plan()
    deliverables = Deliverables.of(save, contracts)
    breaker = limits.breaker()
    keeps = deliverables.wanted
    session = ChaosSession(
        plan.faults, breaker=breaker, dry_run=dry_run, max_events=None if keeps else 0
    )
    priced = limits.max_cost_usd is not None
    engine = WireEngine(session, plan.chooser(), scope.classifier(), evidence=keeps or priced)

    def announce(url: str) -> None:
        typer.echo(f"Listening on {url} for {printable(session.redactor.text(upstream))}")
        typer.echo(f"Faults: {plan.describe()}")
        typer.echo("Point the agent at it, and press Ctrl-C for a summary:")
        for hint in _hints(url, upstream):
            typer.echo(f"  {hint}")

    serve(engine, upstream, host, port, announce)
    _summarise(engine)
    met = deliverables.deliver(session, "proxy", sys.stdout)
    if engine.bugs:
        raise typer.Exit(3)
    if not met or session.safety.abort:
        raise typer.Exit(1)


def _hints(url: str, upstream: str) -> list[str]:
    """Only the upstream's own provider where that is known: no key should go to another."""
    from urllib.parse import urlsplit

    parts = urlsplit(upstream.strip())
    hints = {
        "openai": f"OPENAI_BASE_URL={url}{'' if parts.path.strip('/') else '/v1'}",
        "anthropic": f"ANTHROPIC_BASE_URL={url}",
        "googleapis": f"GOOGLE_GEMINI_BASE_URL={url}",
    }
    labels = (parts.hostname or "").split(".")
    return [hint for name, hint in hints.items() if name in labels] or list(hints.values())


def _summarise(engine: "WireEngine") -> None:
    session = engine.session
    fired = session.event_counts
    typer.echo(
        f"\n{counted(engine.calls_seen, 'call')} seen, {counted(fired.total(), 'fault')} fired"
    )
    for name, count in fired.most_common():
        typer.echo(f"  {count:>7,}  {name}")
    if session.safety.abort:
        typer.echo(f"Stopped by the breaker: {session.safety.abort['threshold']}")
    for description in engine.uncovered:
        typer.echo(f"Passed with no faults: {printable(description)}")
    for description in engine.bugs:
        typer.echo(f"A bug in agentic-chaos: {printable(session.redactor.text(description))}")
