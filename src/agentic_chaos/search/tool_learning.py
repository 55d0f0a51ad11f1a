"""Learns from runs with no fault which tools are local, and which state is theirs."""

from agentic_chaos.chaos.fault_plan import FaultPlan
from agentic_chaos.recording.live import LiveCalls
from agentic_chaos.recording.replayer import Replayer
from agentic_chaos.search.replay_runner import ReplayRunner
from agentic_chaos.trials.runner import Finished
from agentic_chaos.trials.state.attributing import ToolLedger
from agentic_chaos.verdict.state import moved_by_the_last


def learn_tools(
    runner: ReplayRunner, live: LiveCalls, finished: Finished, ledger: ToolLedger
) -> Finished:
    """Gives the run back with the effects that later runs will be compared with."""
    learnt = ledger.learnt([path for path, _ in finished.ending.changes])
    effects = finished.trace.effects
    if learnt.tools.local and ledger.unjudged and (late := _written_late(runner, live, ledger)):
        learnt = learnt._replace(judged=late.union(learnt.judged or ()))
        effects = (ledger.everything,)
    runner.learnt = learnt
    trace = finished.trace._replace(effects=() if learnt.is_empty else effects)
    return finished._replace(trace=trace)


def _written_late(runner: ReplayRunner, live: LiveCalls, ledger: ToolLedger) -> frozenset[str]:
    """The resources that a tool's work reaches only after it returns, as by a later commit.

    A checkpoint changes then too, but not when each tool runs twice and answers once.
    """
    runs, scope = [ledger.everything], runner.settings.scope._replace(allow_writes=())
    for twice in (False, True):
        gate = Replayer(runner.index, LiveCalls(0, live.entries), scope)
        trace = runner.replay(FaultPlan(), gate, tools_twice=twice).trace
        if trace.obstacle or trace.cut_off or not isinstance(gate.ledger, ToolLedger):
            return frozenset()
        runs.append(gate.ledger.everything)
    return frozenset(ledger.unjudged.intersection(moved_by_the_last(*runs)))
