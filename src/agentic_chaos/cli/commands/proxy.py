"""`agentic-chaos proxy`: faults for any client that can be given a base URL."""

import sys
from typing import Annotated

import typer

from agentic_chaos.cli.commands import options
from agentic_chaos.cli.commands.options import grouped, option
from agentic_chaos.cli.output.terminal import say

app = typer.Typer(add_completion=False)


@app.command()
@grouped
def proxy(
    upstream: Annotated[str, option("Traffic", "The service to forward to.", "URL")],
    faults: options.FaultOptions,
    scope: options.ScopeOptions,
    limits: options.BreakerOptions,
    contracts: options.ContractOptions,
    port: Annotated[int, option("Traffic", "The port to listen on; 0 picks one.", "N")] = 8888,
    host: Annotated[str, option("Traffic", "The address to listen on.", "ADDRESS")] = "127.0.0.1",
    dry_run: options.DryRun = False,
    save: options.Save = None,
) -> None:
    """Forward to one upstream and break calls on the way, until Ctrl-C."""
    from agentic_chaos.cli.commands.standing import Standing
    from agentic_chaos.intercept.proxy import serve

    standing = Standing(faults, scope, limits, contracts, dry_run, save)

    def announce(url: str) -> None:
        say(f"Listening on {url} for {standing.session.redactor.text(upstream)}")
        say(f"Faults: {standing.plan.describe()}")
        say("Point the agent at it, and press Ctrl-C for a summary:")
        for hint in _hints(url, upstream):
            say(f"  {hint}")

    serve(standing.engine, upstream, host, port, announce)
    raise typer.Exit(standing.conclude("proxy", sys.stdout))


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
