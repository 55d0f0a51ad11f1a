"""Runs the agent against a recording."""

import sys
from collections import Counter
from collections.abc import Callable
from typing import Any

from agentic_chaos.chaos.fault_plan import FaultPlan
from agentic_chaos.chaos.watch import Watch
from agentic_chaos.process.agent import Mode
from agentic_chaos.process.checkpoints import Checkpoint, Checkpointer
from agentic_chaos.recording.index import Index
from agentic_chaos.recording.live import Live
from agentic_chaos.recording.matching import Matcher
from agentic_chaos.recording.noise import Noise
from agentic_chaos.recording.replayer import Replayer
from agentic_chaos.recording.secrets import Secrets
from agentic_chaos.recording.stand_in.script import Script
from agentic_chaos.trials.runner import Finished, TrialRunner
from agentic_chaos.trials.settings import Settings
from agentic_chaos.trials.state.attributing import Learnt, ToolLedger
from agentic_chaos.trials.state.saving import Saving
from agentic_chaos.trials.watchdog import Usual
from agentic_chaos.trials.workload import Execution, Workload
from agentic_chaos.verdict.trace import Ruling

_CALLS_OF_A_LOOP = 20


class ReplayRunner(TrialRunner):
    def __init__(
        self, workload: Workload, settings: Settings, secrets: Secrets, live: Live, test: str = ""
    ) -> None:
        super().__init__(workload, settings, replayed=True)
        self.test = test
        self.secrets, recording = secrets, secrets.restored()
        bodies = (each.request.body for each in recording.entries)
        self._classifier.known_bodies = {body: body for body in bodies}
        self._recorded = recording.origins()
        self.live = live
        self.noise = Noise()
        self.forks = False
        self.untested_interpreter = ""
        """Once a replay has met one, the rest are on the real clock."""
        self.learnt = Learnt()
        self.reindex()
        self.usual = Usual(recording.seconds, Counter(r.call.kind for r in self.index.counted))

    def reindex(self) -> None:
        """Needed whenever `noise` or `secrets` has learnt something."""
        self.recording = self.secrets.restored()
        matcher = Matcher(self.noise, self.secrets)
        self.index = Index(self.recording, self.settings.scope.classifier(), matcher, self.test)
        self._script = None if self.settings.live else Script(self.index)

    def gate(self, *, resumes: bool = False) -> Replayer:
        return Replayer(self.index, self.live, self.settings.scope, self._script, resumes=resumes)

    def replay(
        self,
        plan: FaultPlan,
        gate: Replayer | None = None,
        *,
        fresh: bool = False,
        real_time: bool = False,
        profile: bool = False,
        lines: bool = False,
        clock_ahead: float = 0.0,
        tools_twice: bool = False,
        checkpointer: Checkpointer | None = None,
        start_at: Checkpoint | None = None,
        on_idle: Callable[[], None] = lambda: None,
    ) -> Finished:
        settings = self.settings
        mode = Mode(
            virtual_time=(self.is_virtual and not real_time) or clock_ahead > 0,
            clock_ahead=clock_ahead,
            sandbox="trial",
            recorded=self._recorded,
            stdin=self.recording.stdin.encode(errors="surrogateescape"),
            fork=self.forks and not fresh,
            profile=profile,
            warms=profile and not settings.no_fork,
            lines=lines and self._counted_calls(plan),
            hasty=bool(plan.faults),
            test=self.test or None,
            local_tools=not self.learnt.is_empty,
            tools_twice=tools_twice,
            real_stall=settings.patience,
            checkpointer=checkpointer,
            start_at=start_at,
        )
        finished = self.run(plan, gate or self.gate(), mode, on_idle=on_idle)
        self.untested_interpreter = (
            self.untested_interpreter or finished.ending.untested_interpreter
        )
        return finished

    def _attend(self, run: Execution, plan: FaultPlan, gate: Watch, *rest: Any) -> Finished:
        ledger = None if self.learnt.is_empty else ToolLedger(gate.attempts, run, self.learnt)
        gate.ledger = ledger or gate.ledger
        saving = gate.on_interrupt = Saving(run) if self.settings.resume else None
        finished = super()._attend(run, plan, gate, *rest)
        check, marked = finished.trace.check, finished.ending.marked
        if check and self.test and marked and not marked[0]:
            check = Ruling(False, f"its test failed: {marked[1]}", is_test=True)
        check = check and check._replace(sees_state=bool(self.test or self.settings.check))
        effects = ledger.effects() if ledger else ()
        saved = saving is None or saving.is_among(path for path, _ in finished.ending.changes)
        trace = finished.trace._replace(check=check, effects=effects, had_saved=saved)
        return finished._replace(trace=trace)

    def _counted_calls(self, plan: FaultPlan) -> int:
        """Under a fault, enough to see a runaway loop turn a few times."""
        return 2 * len(self.recording.entries) + _CALLS_OF_A_LOOP if plan.faults else sys.maxsize

    @property
    def has_spare_replays(self) -> bool:
        """Whether one more replay takes next to no time, and can do nothing real."""
        unguarded = self.settings.allow_writes or self.settings.allow_effects
        return self.forks and self.is_virtual and not unguarded

    @property
    def is_virtual(self) -> bool:
        return not (self.settings.real_time or self.untested_interpreter)
