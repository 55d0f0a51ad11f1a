"""`agentic-chaos run`: an unmodified program under faults."""

import shlex
import sys
from typing import TYPE_CHECKING, Annotated, Any

import typer

from agentic_chaos.cli import options
from agentic_chaos.cli.session_report import Deliverables
from agentic_chaos.cli.terminal import say
from agentic_chaos.errors import require_positive

if TYPE_CHECKING:
    from agentic_chaos.chaos.attempt import Attempt
    from agentic_chaos.runs.single import RunResult

app = typer.Typer(add_completion=False)


@app.command(context_settings=options.TAKES_COMMAND)
@options.grouped
def run(
    faults: options.FaultOptions,
    scope: options.ScopeOptions,
    routing: options.RoutingOptions,
    checks: options.CheckOptions,
    limits: options.BreakerOptions,
    contracts: options.ContractOptions,
    command: options.Command = None,
    allow_writes: options.AllowWrites = None,
    dry_run: options.DryRun = False,
    save: options.Save = None,
    html: options.Html = None,
    deadline: Annotated[
        float, options.option("Judging", "The longest that a stall lasts.", "SECONDS")
    ] = 120.0,
) -> None:
    """Run an unmodified program under faults."""
    from agentic_chaos.cli.run_summary import print_summary
    from agentic_chaos.launch.agent import Mode
    from agentic_chaos.launch.launcher import Launcher
    from agentic_chaos.runs.findings import EXIT_CODES
    from agentic_chaos.runs.single import RunSettings, run_once

    require_positive(deadline, "--deadline")
    plan, check = faults.plan(), checks.build()
    settings = RunSettings(check, limits.breaker(), dry_run, allow_writes or (), deadline)
    deliverables = Deliverables.of(save, contracts, html)
    agent = routing.agent(command)
    # Behind a proxy, only stderr can tell a crash from a deliberate exit.
    capture = check.needs_output or bool(agent.upstreams and deliverables.wanted)

    def announce(attempt: "Attempt") -> None:
        until = f"until the client's timeout, or for {deadline:g} s"
        say(f"agentic-chaos: stalling call {attempt.index} {until}", err=True)

    say(f"agentic-chaos: {plan.describe()}", err=True)
    with Launcher(agent) as launcher:
        mode = Mode(capture=capture, echo=capture)
        result = run_once(launcher, mode, plan, scope.classifier(), settings, announce)
    print_summary(result)
    name = shlex.join(launcher.redactor.words(agent.command))
    fields = _report_fields(result, plan.seed)
    verdict, reason = result.verdict, result.reason
    met = deliverables.deliver(result.session, name, sys.stderr, **fields)
    if not met and verdict == "passed":
        verdict, reason = "failed", "A contract was not met."
    say(reason, tag=verdict, err=True)
    if verdict == "failed" and result.schedule.strikes and plan.schedule is None:
        say(f"Repeat it with: --at {result.schedule}", err=True)
    raise typer.Exit(_own_failure(result) or EXIT_CODES[verdict])


def _own_failure(result: "RunResult") -> int:
    """The agent's exit code as a shell gives it, unless we are why it failed."""
    code = result.ending.exit_code
    if result.ending.stopped or result.verdict != "failed":
        return 0
    return 128 - code if code < 0 else code


def _report_fields(result: "RunResult", seed: int) -> dict[str, Any]:
    ending, error = result.ending, None
    if ending.crash:
        message = result.session.redactor.text(ending.crash.message)
        error = {"type": ending.crash.type, "message": message}
    elif ending.exit_code:
        error = {"type": "SystemExit", "message": str(ending.exit_code)}
    return {"unhandled_error": error, "run": {**result.as_json(), "seed": seed}}
