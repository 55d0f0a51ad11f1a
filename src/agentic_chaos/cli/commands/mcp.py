"""`agentic-chaos mcp`: faults for any client that starts an MCP server over stdio."""

import os
import shutil
import sys
from typing import Annotated

import typer

from agentic_chaos.cli.commands import options
from agentic_chaos.cli.commands.options import grouped, option
from agentic_chaos.cli.output.terminal import say
from agentic_chaos.support.errors import UsageError

app = typer.Typer(add_completion=False)


@app.command(context_settings=options.TAKES_COMMAND)
@grouped
def mcp(
    faults: options.FaultOptions,
    scope: options.ScopeOptions,
    limits: options.BreakerOptions,
    contracts: options.ContractOptions,
    command: options.Command = None,
    name: Annotated[
        str | None, option("Traffic", "Calls go to stdio://NAME. Default: the script's.", "NAME")
    ] = None,
    dry_run: options.DryRun = False,
    save: options.Save = None,
) -> None:
    """Stand in for a stdio MCP server, and break its calls on the way.

    Under `run` or `explore`, that command chooses the faults.
    """
    from agentic_chaos.in_agent.link import client as link_client
    from agentic_chaos.intercept.mcp import command as mcp_command
    from agentic_chaos.intercept.mcp.wrapper import serve

    if not command:
        raise UsageError("No server to run. Put its command last, such as: -- python server.py")
    if not shutil.which(command[0]):
        raise UsageError(f"Cannot start {command[0]}: there is no such program.")
    name = mcp_command.server_name(command) if name is None else name.lower()
    if not mcp_command.is_plain_name(name):
        raise UsageError("--name takes up to 64 letters, digits, dots, hyphens and underscores.")

    if mcp_command.BEHIND_A_DOOR in os.environ:
        say("agentic-chaos: the client is intercepted already, so this adds nothing.", err=True)
        os.execvp(command[0], command)
    if link := link_client.connect() or link_client.connect(link_client.ancestors_address()):
        raise typer.Exit(serve(link, name, command, eager=False))

    from agentic_chaos.cli.commands.standing import Standing

    standing = Standing(faults, scope, limits, contracts, dry_run, save)
    typer.echo(f"agentic-chaos: faults for stdio://{name}: {standing.plan.describe()}", err=True)
    servers_code = serve(standing.engine, name, command, eager=True)
    own_code = standing.conclude("mcp", sys.stderr)
    raise typer.Exit(servers_code or own_code)
