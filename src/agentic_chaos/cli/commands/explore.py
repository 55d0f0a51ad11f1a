"""`agentic-chaos explore`: every fault at every call."""

import gc
import signal
from pathlib import Path
from typing import Annotated, NamedTuple

import typer

from agentic_chaos.cli.commands import options
from agentic_chaos.cli.commands.options import option
from agentic_chaos.cli.commands.search_options import TrialOptions

app = typer.Typer(add_completion=False)

# A search keeps most of what it makes, so frequent collections find nothing.
_YOUNG_OBJECTS = 50_000


class SearchOptions(NamedTuple):
    faults: Annotated[str | None, option("Search", "Try only these faults.", "A,B")] = None
    depth: Annotated[int, option("Search", "2 also tries pairs of faults.", "N")] = 1
    exhaustive: Annotated[
        bool, option("Search", "Try every call, also in long loops.", None, "--exhaustive")
    ] = False
    max_trials: Annotated[int | None, option("Search", "Stop after this many trials.", "N")] = None
    jobs: options.Jobs = None
    cluster: Annotated[str | None, option("Search", options.CLUSTER_HELP, "ADDRESS")] = None
    fail_on: options.FailOn = "medium"
    accept: Annotated[
        Path | None, option("Judging", "An earlier explore.json. Only what is new counts.", "FILE")
    ] = None
    write_tests: Annotated[
        Path | None, option("Output", "Write a pytest test for each finding.", "FILE")
    ] = None


@app.command(context_settings=options.TAKES_COMMAND)
@options.grouped
def explore(
    search: SearchOptions,
    trial: TrialOptions,
    scope: options.ScopeOptions,
    routing: options.RoutingOptions,
    checks: options.CheckOptions,
    command: options.Command = None,
) -> None:
    """Try every fault at every call of a program, and report what breaks it.

    \b
    Search an agent:
      agentic-chaos explore -- python agent.py
    Try one fault, and say what a right answer holds:
      agentic-chaos explore --faults stall --expect 250 -- python agent.py
    Search a service, through its client:
      agentic-chaos explore --serve 'uvicorn app:app' -- python client.py
    """
    gc.set_threshold(_YOUNG_OBJECTS)
    from agentic_chaos.cli.output.exploration import print_exploration
    from agentic_chaos.cli.output.progress import Progress
    from agentic_chaos.process.input import piped
    from agentic_chaos.search import api

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # Keep the results so far.
    with Progress() as progress:
        chosen = options.keywords(search, trial, scope, routing, checks)
        found = api.explore(command or [], observer=progress, stdin=piped(), **chosen)
    print_exploration(found, trial.out, search.write_tests)
    gc.freeze()  # Spares the exit a last collection.
    raise typer.Exit(found.exit_code)
