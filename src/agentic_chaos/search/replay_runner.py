"""Runs the agent against a recording."""

from collections import Counter
from collections.abc import Callable
from typing import Any

from agentic_chaos.chaos.fault_plan import FaultPlan
from agentic_chaos.chaos.watch import Watch
from agentic_chaos.process.agent import Mode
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
from agentic_chaos.trials.watchdog import Usual
from agentic_chaos.trials.workload import Execution, Workload


class ReplayRunner(TrialRunner):
    def __init__(
        self, workload: Workload, settings: Settings, secrets: Secrets, live: Live
    ) -> None:
        super().__init__(workload, settings, replayed=True)
        self.secrets, recording = secrets, secrets.restored()
        bodies = (each.request.body for each in recording.entries)
        self._classifier.known_bodies = {body: body for body in bodies}
        self._recorded = recording.origins()
        self.live = live
        self.noise = Noise()
        self.forks = False
        self.learnt = Learnt()
        self.reindex()
        self.usual = Usual(recording.seconds, Counter(r.call.kind for r in self.index.counted))

    def reindex(self) -> None:
        """Needed whenever `noise` or `secrets` has learnt something."""
        self.recording = self.secrets.restored()
        matcher = Matcher(self.noise, self.secrets)
        self.index = Index(self.recording, self.settings.scope.classifier(), matcher)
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
        clock_ahead: float = 0.0,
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
            local_tools=not self.learnt.is_empty,
            real_stall=settings.patience,
        )
        return self.run(plan, gate or self.gate(), mode, on_idle=on_idle)

    def _attend(self, run: Execution, plan: FaultPlan, gate: Watch, *rest: Any) -> Finished:
        if self.learnt.is_empty:
            return super()._attend(run, plan, gate, *rest)
        ledger = gate.ledger = ToolLedger(gate.attempts, run, self.learnt)
        finished = super()._attend(run, plan, gate, *rest)
        trace = finished.trace._replace(effects=ledger.effects())
        return finished._replace(trace=trace)

    @property
    def is_virtual(self) -> bool:
        return not self.settings.real_time
