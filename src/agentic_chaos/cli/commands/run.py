"""`agentic-chaos run`: an unmodified program under faults."""

import shlex
import sys
from functools import partial
from typing import Annotated

import typer

from agentic_chaos.chaos.attempt import Attempt
from agentic_chaos.cli.commands import options
from agentic_chaos.cli.commands.deliverables import Deliverables
from agentic_chaos.cli.commands.options import option
from agentic_chaos.cli.commands.run_trials import TrialsOptions, run_trials
from agentic_chaos.cli.output.run import how_to_repeat, print_summary
from agentic_chaos.cli.output.terminal import say
from agentic_chaos.export.schema import EXIT_CODES
from agentic_chaos.process.agent import Agent, Mode
from agentic_chaos.process.launcher import Launcher
from agentic_chaos.process.sandbox.levels import finish_landings
from agentic_chaos.support.errors import UsageError
from agentic_chaos.support.redact import Redactor
from agentic_chaos.trials.real_run import RunResult, run_once
from agentic_chaos.trials.repeating import Experiment
from agentic_chaos.trials.runner import TrialRunner
from agentic_chaos.trials.settings import Settings, severity_named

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
    repeats: TrialsOptions,
    command: options.Command = None,
    fail_on: options.FailOn = "medium",
    dry_run: options.DryRun = False,
    save: options.Save = None,
    html: options.Html = None,
    deadline: Annotated[
        float, option("Judging", "The longest that a stall lasts.", "SECONDS")
    ] = 120.0,
) -> None:
    """Run an unmodified program under faults."""
    repeats.check(dry_run)
    plan = faults.plan(limits, dry_run)
    if plan.needs_resume and routing.resume is None:
        raise UsageError("The kill faults need --resume CMD: what you would run after a crash.")
    deliverables = Deliverables.of(save, contracts, html)
    # A fork skips the imports, which a limit on time must count.
    timed = any(contract.name == "completes_within" for contract in deliverables.contracts)
    chosen = options.keywords(scope, routing, checks)
    chosen |= {"allow_effects": repeats.allow_effects, "reset": repeats.reset}
    settings = Settings.of(**chosen, deadline=deadline, no_fork=repeats.no_fork or timed)
    threshold, agent = severity_named(fail_on), settings.agent(command or ())
    experiment = Experiment(
        plan,
        settings,
        threshold,
        shlex.join(Redactor(agent.environment()).words(agent.command)),
        seeds_faults=faults.profile is not None,
        contracts=deliverables.contracts,
        baseline=deliverables.baseline,
        reports=deliverables.wanted,
    )
    if repeats.trials is not None:
        sys.exit(EXIT_CODES[run_trials(agent, experiment, repeats, deliverables, faults.profile)])
    result = _run(agent, experiment, deliverables)
    say(result.reason, tag=result.verdict, err=True)
    if result.verdict != "passed" and result.schedule.strikes and plan.schedule is None:
        say(how_to_repeat(str(result.schedule), plan.seed, faults.profile), err=True)
    sys.exit(_own_failure(result) or EXIT_CODES[result.verdict])


def _run(agent: Agent, experiment: Experiment, deliverables: Deliverables) -> RunResult:
    plan, settings, fail_on, name, *_ = experiment

    def announce(attempt: Attempt) -> None:
        until = f"until the client's timeout, or for {settings.deadline:g} s"
        say(f"agentic-chaos: stalling call {attempt.index} {until}", err=True)

    reads_output = settings.answer_check().needs_output or settings.gave_up is not None
    # Behind a proxy, only stderr can tell a crash from a deliberate exit.
    capture = reads_output or bool(agent.upstreams and deliverables.wanted)
    say(f"agentic-chaos: {plan.describe()}", err=True)
    with Launcher(agent) as launcher:
        finish_landings(partial(say, err=True))
        runner, mode = TrialRunner(launcher, settings), Mode(capture=capture, echo=capture)
        result = run_once(runner, plan, mode, fail_on, on_stall=announce)
    session = result.finished.session
    result.remarks.extend(plan.remarks_on(session.event_counts + session.planned_counts))
    print_summary(result)
    if not deliverables.wanted:
        return result
    report, verdicts = result.report(name), None
    try:
        if verdicts := deliverables.check(report):
            result = result.held_to(verdicts.results)
            if result.verdict == "passed" and not verdicts.passed:
                reason = f"The run could not show that {verdicts.failures[0].contract} holds."
                result = result._replace(outcome="inconclusive", reason=reason)
    finally:
        deliverables.conclude(report, verdicts, verdict=result.verdict, reason=result.reason)
    return result


def _own_failure(result: RunResult) -> int:
    """The agent's exit code as a shell gives it, unless we are why it failed."""
    ending = result.finished.ending
    if ending.stopped or not (result.verdict == "failed" or ending.interrupted):
        return 0
    return 128 - ending.exit_code if ending.exit_code < 0 else ending.exit_code
