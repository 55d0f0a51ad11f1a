"""`agentic-chaos replay`: one trial of a search again, with the agent's output shown."""

from typing import Annotated

import typer

from agentic_chaos.cli.commands import options
from agentic_chaos.cli.commands.search_options import TrialOptions
from agentic_chaos.cli.output.terminal import say

app = typer.Typer(add_completion=False)


@app.command()
@options.grouped
def replay(
    schedule: Annotated[str, typer.Argument(metavar="SCHEDULE", help="Such as 2:rate_limit.")],
    trial: TrialOptions,
    scope: options.ScopeOptions,
    routing: options.RoutingOptions,
    checks: options.CheckOptions,
    command: options.Command = None,
) -> None:
    """Run one trial of a search again, and show the program's output."""
    from agentic_chaos.cli.output.progress import Progress
    from agentic_chaos.cli.output.run import print_symptoms, print_timeline
    from agentic_chaos.search import api

    chosen = options.keywords(trial, scope, routing, checks)
    result = api.replay(schedule, command or [], observer=Progress(), **chosen)
    if played := result.trial:
        for text, err in ((played.stdout, False), (played.stderr, True)):
            if text:
                say(text.replace("\r\n", "\n").removesuffix("\n"), err=err)
        say(f"\nagentic-chaos: replayed {played.schedule}", err=True)
        print_timeline(played.timeline, played.ending, err=True)
    print_symptoms(result.findings)
    kinds = ", ".join(each.kind for each in result.findings)
    say(kinds or result.reason or "No findings.", tag=result.verdict, err=True)
    raise typer.Exit(result.exit_code)
