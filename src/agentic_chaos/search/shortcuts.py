"""Lets trials begin at the call that their fault hits, where the agent can be forked there."""

from collections.abc import Sequence
from contextlib import closing

from agentic_chaos.chaos.fault_plan import FaultPlan
from agentic_chaos.chaos.schedule import Position, Schedule
from agentic_chaos.process.checkpoints import Checkpoint, Checkpointer, CheckpointLost
from agentic_chaos.search.injection_points import InjectionPoint
from agentic_chaos.search.replay_runner import ReplayRunner
from agentic_chaos.trials.runner import Finished
from agentic_chaos.verdict.baseline import Baseline

# Each is two idle processes.
_MAX_CHECKPOINTS = 24
# Making and checking them takes about three replays.
_LEAST_TRIALS = 20


class Shortcuts:
    """There are none until `open`."""

    def __init__(self, runner: ReplayRunner, baseline: Baseline) -> None:
        self._runner = runner
        self._baseline = baseline
        self._checkpoints: list[Checkpoint] = []
        self._places: dict[Position, int] = {}

    def open(self, clean: Finished, points: Sequence[InjectionPoint], trials: int) -> None:
        """They last as long as the runner's workload."""
        runner = self._runner
        if trials < _LEAST_TRIALS or not self._keeps_to_itself(clean):
            return
        self._places = {point.position: place for place, point in enumerate(points)}
        gate = runner.gate()

        def calls() -> int:
            return next((each.index + 1 for each in reversed(gate.attempts) if each.index >= 0), 0)

        checkpointer = Checkpointer(_places_for(clean, points), calls)
        runner.workload.hold(closing(checkpointer))
        trunk = runner.replay(FaultPlan(), gate, checkpointer=checkpointer)
        taken = checkpointer.collect(trunk.ending)
        ends = taken[:1] + taken[1:][-1:]
        if _calls_of(trunk) == _calls_of(clean) and all(self._works(each, clean) for each in ends):
            self._checkpoints = taken

    def abandon(self) -> None:
        self._checkpoints = []

    def to(self, schedule: Schedule) -> Checkpoint | None:
        """The last checkpoint that no strike comes before."""
        first, *later = (self._places.get(Position(s.anchor, s.first)) for s in schedule.strikes)
        place = min(each for each in (first or 0, *later) if each is not None)
        return next((each for each in self._checkpoints[::-1] if each.place <= place), None)

    def _keeps_to_itself(self, clean: Finished) -> bool:
        """The run that leaves the copies has no network, and nothing watches its system calls."""
        runner, ending = self._runner, clean.ending
        settings = runner.settings
        alone = not (runner.test or settings.serve or settings.resume or runner.recording.stdin)
        alone &= not (settings.upstream or settings.route or settings.reset)
        alone &= not (ending.effects or ending.contained)
        hooked = all(each.call.request.lane and not each.sent for each in clean.attempts)
        is_private = runner.workload.sandbox.level == "private"
        return alone and hooked and is_private and runner.has_spare_replays

    def _works(self, checkpoint: Checkpoint, clean: Finished) -> bool:
        try:
            finished = self._runner.replay(FaultPlan(), start_at=checkpoint)
        except CheckpointLost:
            return False
        trace = finished.trace
        printed = self._baseline.output.compare(trace.stdout)
        right = not (trace.exit_code or trace.obstacle or trace.bug or printed.missing)
        return (
            right and _calls_of(finished) == _calls_of(clean) and trace.check == clean.trace.check
        )


def _places_for(clean: Finished, points: Sequence[InjectionPoint]) -> list[int]:
    """A tool may run in a thread, which rules out a fork, so the call before it is wanted too."""
    hit = {place for place, point in enumerate(points) if point.faults}
    places = sorted(hit | {n - 1 for n in hit if n and clean.attempts[n].call.kind == "tool"})
    return places[:: -(-len(places) // _MAX_CHECKPOINTS)]


def _calls_of(finished: Finished) -> list[str]:
    return [call.fingerprint for call in finished.trace.calls]
