"""`agentic-chaos run --trials`: a clean run, many faulted ones, and their statistics."""

import select
import signal
import sys
from contextlib import ExitStack, suppress
from typing import TYPE_CHECKING

from agentic_chaos.chaos.fault_plan import FaultPlan
from agentic_chaos.cli.commands.deliverables import Deliverables
from agentic_chaos.cli.output.progress import SearchProgress
from agentic_chaos.cli.output.terminal import say
from agentic_chaos.cli.output.trials import print_tally
from agentic_chaos.process.agent import Agent
from agentic_chaos.process.launcher import Launcher
from agentic_chaos.trials.pool import Pool, all_cores
from agentic_chaos.trials.repeating import Experiment, Outcome, RemoteRepeater, Repeater
from agentic_chaos.trials.single import RunSettings
from agentic_chaos.trials.tally import Tally

if TYPE_CHECKING:
    from agentic_chaos.cli.commands.run import Repeats
    from agentic_chaos.trials.cluster.coordinator import ClusterPool

_INPUT_SECONDS = 0.2


def run_trials(
    agent: Agent,
    plan: FaultPlan,
    settings: RunSettings,
    repeats: "Repeats",
    deliverables: Deliverables,
    profile: str | None,
) -> str:
    """Returns the verdict."""
    assert repeats.trials is not None
    # A fork skips the imports, which a limit on time must count.
    timed = any(contract.name == "completes_within" for contract in deliverables.contracts)
    experiment = Experiment(
        plan,
        settings,
        seeds_faults=profile is not None,
        contracts=deliverables.contracts,
        baseline=deliverables.baseline,
        reports=deliverables.wanted,
        fork=not (repeats.no_fork or timed),
    )
    breaker = settings.breaker
    tally = Tally(repeats.trials, repeats.min_pass_rate, breaker.max_cost_usd if breaker else None)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # Keep the results so far.
    try:
        _gather(agent._replace(stdin=_piped_input()), experiment, repeats, tally)
    except KeyboardInterrupt:
        tally.interrupted = True
    print_tally(tally, profile)
    verdict, reason = tally.verdict()
    if deliverables.wanted and tally.shown and (report := tally.shown.report):
        from agentic_chaos.contracts.results import ContractReport

        results = tally.contracts()
        verdicts = ContractReport(report.id, report.name, results) if results else None
        overall = {"verdict": verdict, "reason": reason, "trials": tally.as_json()}
        deliverables.conclude(report, verdicts, sys.stderr, **overall)
    say(reason, tag=verdict, err=True)
    return verdict


def _piped_input() -> bytes:
    """Every run gets a copy. A pipe that stays silent is one that we only happened to inherit."""
    with suppress(OSError, ValueError):
        if sys.stdin and not sys.stdin.isatty() and select.select([0], [], [], _INPUT_SECONDS)[0]:
            return sys.stdin.buffer.read()
    return b""


def _gather(agent: Agent, experiment: Experiment, repeats: "Repeats", tally: Tally) -> None:
    with ExitStack() as stack:
        progress = stack.enter_context(SearchProgress())
        cluster = None
        if repeats.cluster is not None:
            from agentic_chaos.trials.cluster.connecting import connect

            cluster = stack.enter_context(connect(repeats.cluster, agent, progress.note))
        launcher = stack.enter_context(Launcher(agent))
        repeater = Repeater(launcher, experiment)
        progress.note(f"agentic-chaos: {experiment.plan.describe()}")
        progress.note("One clean run first. Its calls are real, and so are every trial's.")
        clean = repeater.clean_run(may_write=True)
        tally.add(clean)
        if tally.halted:
            return
        # A stalled trial makes room for another, unless the user has said how many may run.
        lend = repeats.jobs is None
        pool: Pool[int, Outcome] | ClusterPool
        if cluster:
            from agentic_chaos.trials.cluster.connecting import require_no_credentials

            require_no_credentials(_texts(agent, experiment), launcher.redactor)
            remote = RemoteRepeater(repeater.experiment, must_pass=clean.verdict == "unfaulted")
            pool = stack.enter_context(cluster.pool(remote.open, {}, repeats.jobs, lend=lend))
        else:
            repeater.warm()
            pool = Pool(repeater.run, repeats.jobs or all_cores(), lend=lend)
        progress.phase("Trials", tally.asked)
        for outcome in pool.run(range(1, tally.asked + 1)):
            tally.add(outcome)
            progress.advance(failed=outcome.verdict == "failed")
            if tally.halted:
                return


def _texts(agent: Agent, experiment: Experiment) -> list[str]:
    """What the user wrote, of all that workers are sent."""
    settings, check = experiment.settings, experiment.settings.check
    globs = (*settings.allow_writes, *settings.target, *settings.ignore, *settings.read_only)
    stdin = agent.stdin.decode(errors="replace")
    return [
        *agent.command,
        stdin,
        *globs,
        check.command or "",
        check.expect.pattern if check.expect else "",
    ]
