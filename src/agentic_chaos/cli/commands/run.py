"""`agentic-chaos run`: an unmodified program under faults."""

import sys
from typing import TYPE_CHECKING, Annotated, NamedTuple

import typer

from agentic_chaos.cli.commands import options
from agentic_chaos.cli.commands.deliverables import Deliverables
from agentic_chaos.cli.commands.options import option
from agentic_chaos.cli.output.terminal import say
from agentic_chaos.support.checks import require_positive
from agentic_chaos.support.errors import UsageError

if TYPE_CHECKING:
    from agentic_chaos.chaos.attempt import Attempt
    from agentic_chaos.chaos.fault_plan import FaultPlan
    from agentic_chaos.process.agent import Agent
    from agentic_chaos.trials.single import RunResult, RunSettings


app = typer.Typer(add_completion=False)


class Repeats(NamedTuple):
    trials: Annotated[
        int | None, option("Trials", "Run this many times, and give the pass rate.", "N")
    ] = None
    min_pass_rate: Annotated[
        float | None, option("Trials", "Pass if the rate's lower bound reaches this.", "RATE")
    ] = None
    jobs: Annotated[int | None, option("Trials", "Trials at once. Default: all cores.", "N")] = None
    cluster: Annotated[str | None, option("Trials", options.CLUSTER_HELP, "ADDRESS")] = None
    no_fork: Annotated[bool, option("Trials", "Start every trial afresh.", None, "--no-fork")] = (
        False
    )

    def check(self, dry_run: bool) -> None:
        if self.trials is None:
            for name, default in self._field_defaults.items():
                if getattr(self, name) != default:
                    raise UsageError(f"--{name.replace('_', '-')} needs --trials N.")
            return
        require_positive(self.trials, "--trials")
        if self.jobs is not None:
            require_positive(self.jobs, "--jobs")
        if self.min_pass_rate is not None and not 0 <= self.min_pass_rate <= 1:
            raise UsageError(f"--min-pass-rate must be from 0 to 1, not {self.min_pass_rate:g}.")
        if dry_run:
            raise UsageError("--dry-run injects nothing, so it does not go with --trials.")


@app.command(context_settings=options.TAKES_COMMAND)
@options.grouped
def run(
    faults: options.FaultOptions,
    scope: options.ScopeOptions,
    routing: options.RoutingOptions,
    checks: options.CheckOptions,
    limits: options.BreakerOptions,
    contracts: options.ContractOptions,
    repeats: Repeats,
    command: options.Command = None,
    allow_writes: options.AllowWrites = None,
    dry_run: options.DryRun = False,
    save: options.Save = None,
    html: options.Html = None,
    deadline: Annotated[
        float, option("Judging", "The longest that a stall lasts.", "SECONDS")
    ] = 120.0,
) -> None:
    """Run an unmodified program under faults."""
    from agentic_chaos.trials.findings import EXIT_CODES
    from agentic_chaos.trials.single import RunSettings

    require_positive(deadline, "--deadline")
    repeats.check(dry_run)
    plan = faults.plan()
    settings = RunSettings(
        checks.build(),
        limits.wire_breaker(),
        dry_run,
        allow_writes or (),
        deadline,
        target=scope.target or (),
        ignore=scope.ignore or (),
        read_only=scope.read_only or (),
    )
    deliverables = Deliverables.of(save, contracts, html)
    agent = routing.agent(command)
    if repeats.trials is not None:
        from agentic_chaos.cli.commands.run_trials import run_trials

        verdict = run_trials(agent, plan, settings, repeats, deliverables, faults.profile)
        sys.exit(EXIT_CODES[verdict])
    result = _run(agent, plan, settings, deliverables)
    say(result.reason, tag=result.verdict, err=True)
    if result.verdict == "failed" and result.schedule.strikes and plan.schedule is None:
        from agentic_chaos.cli.output.run import how_to_repeat

        say(how_to_repeat(str(result.schedule), plan.seed, faults.profile), err=True)
    sys.exit(_own_failure(result) or EXIT_CODES[result.verdict])


def _run(
    agent: "Agent", plan: "FaultPlan", settings: "RunSettings", deliverables: Deliverables
) -> "RunResult":
    from agentic_chaos.cli.output.run import print_summary
    from agentic_chaos.process.agent import Mode
    from agentic_chaos.process.launcher import Launcher
    from agentic_chaos.trials.single import run_once

    def announce(attempt: "Attempt") -> None:
        until = f"until the client's timeout, or for {settings.deadline:g} s"
        say(f"agentic-chaos: stalling call {attempt.index} {until}", err=True)

    # Behind a proxy, only stderr can tell a crash from a deliberate exit.
    capture = settings.check.needs_output or bool(agent.upstreams and deliverables.wanted)
    say(f"agentic-chaos: {plan.describe()}", err=True)
    with Launcher(agent) as launcher:
        result = run_once(launcher, Mode(capture=capture, echo=capture), plan, settings, announce)
    print_summary(result)
    if not deliverables.wanted:
        return result
    report, verdicts = result.report(), None
    try:
        if verdicts := deliverables.check(report):
            result = result.held_to(verdicts.results)
            if result.verdict == "passed" and not verdicts.passed:
                reason = f"The run could not show that {verdicts.failures[0].contract} holds."
                result = result._replace(verdict="inconclusive", reason=reason)
    finally:
        outcome = {"verdict": result.verdict, "reason": result.reason}
        deliverables.conclude(report, verdicts, sys.stderr, **outcome)
    return result


def _own_failure(result: "RunResult") -> int:
    """The agent's exit code as a shell gives it, unless we are why it failed."""
    code = result.ending.exit_code
    if result.ending.stopped or not (result.verdict == "failed" or result.ending.interrupted):
        return 0
    return 128 - code if code < 0 else code
