"""`agentic-chaos run --trials`: a clean run, many faulted ones, and their statistics."""

import signal
from contextlib import ExitStack
from typing import TYPE_CHECKING, Annotated, NamedTuple

from agentic_chaos.cli.commands import options
from agentic_chaos.cli.commands.deliverables import Deliverables
from agentic_chaos.cli.commands.options import option
from agentic_chaos.cli.output.progress import Progress
from agentic_chaos.cli.output.terminal import say
from agentic_chaos.cli.output.trials import print_tally
from agentic_chaos.contracts.results import ContractReport
from agentic_chaos.process.agent import Agent
from agentic_chaos.process.input import piped
from agentic_chaos.process.launcher import Launcher
from agentic_chaos.support.checks import require_positive
from agentic_chaos.support.errors import UsageError
from agentic_chaos.trials.pool import Pool, all_cores
from agentic_chaos.trials.repeating import Experiment, RemoteRepeater, Repeater, RepeatResult
from agentic_chaos.trials.tally import Tally

if TYPE_CHECKING:
    from agentic_chaos.trials.cluster.coordinator import ClusterPool


class TrialsOptions(NamedTuple):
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
    allow_effects: options.AllowEffects = False
    reset: options.Reset = None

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


def run_trials(
    agent: Agent,
    experiment: Experiment,
    repeats: TrialsOptions,
    deliverables: Deliverables,
    profile: str | None,
) -> str:
    """Returns the verdict."""
    assert repeats.trials is not None
    breaker = experiment.plan.breaker
    tally = Tally(repeats.trials, repeats.min_pass_rate, breaker.max_cost_usd if breaker else None)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # Keep the results so far.
    try:
        _gather(agent._replace(stdin=piped()), experiment, repeats, tally)
    except KeyboardInterrupt:
        tally.interrupted = True
    found = tally.statistics()
    print_tally(tally, found, profile)
    for remark in experiment.plan.remarks_on({each.fault for each in found.by_fault}):
        say(remark, err=True)
    verdict, reason = tally.verdict(found)
    if tally.shown and (report := tally.shown.report):
        results = tally.contracts()
        verdicts = ContractReport(report.id, report.name, results) if results else None
        deliverables.conclude(
            report, verdicts, verdict=verdict, reason=reason, trials=found.as_json()
        )
    say(reason, tag=verdict, err=True)
    return verdict


def _gather(agent: Agent, experiment: Experiment, repeats: TrialsOptions, tally: Tally) -> None:
    with ExitStack() as stack:
        progress = stack.enter_context(Progress())
        cluster = None
        if repeats.cluster is not None:
            from agentic_chaos.trials.cluster.connecting import connect

            cluster = stack.enter_context(connect(repeats.cluster, agent, progress.note))
        launcher = stack.enter_context(Launcher(agent, progress.note))
        progress.note(str(launcher.sandbox))
        repeater = Repeater(launcher, experiment)
        progress.note(f"agentic-chaos: {experiment.plan.describe()}")
        progress.note("One clean run first. Its calls are real, and so are every trial's.")
        clean = repeater.clean_run(may_write=True)
        tally.add(clean)
        if tally.halted:
            return
        # A stalled trial makes room for another, unless the user has said how many may run.
        jobs = experiment.settings.jobs_allowed(repeats.jobs)
        lend, earlier = jobs is None, launcher.sandbox.keep_earlier_files([])
        pool: Pool[int, RepeatResult] | ClusterPool
        if cluster:
            from agentic_chaos.trials.cluster.connecting import require_no_credentials

            given = (repeater.experiment.stdin or b"").decode(errors="replace")
            sent = [*agent.command, given, *experiment.settings.flags()]
            require_no_credentials(sent, launcher.redactor)
            remote = RemoteRepeater(
                repeater.experiment, clean.summary.outcome == "unfaulted", earlier
            )
            pool = stack.enter_context(cluster.pool(remote.open, {}, jobs, lend=lend))
        else:
            if earlier:
                launcher.sandbox.start_from(earlier)
            repeater.warm()
            pool = Pool(repeater.run, jobs or all_cores(), lend=lend)
        progress.phase("Trials", tally.asked)
        for result in pool.run(range(1, tally.asked + 1)):
            tally.add(result)
            progress.ended(failed=result.summary.outcome == "failed")
            if tally.halted:
                return
