"""Plays the agent once against a recording, and cuts it off if it never ends."""

import time
from collections.abc import Callable

from agentic_chaos.chaos.choosing import Scheduled
from agentic_chaos.chaos.context import ChaosSession
from agentic_chaos.chaos.schedule import Schedule
from agentic_chaos.process.agent import Mode
from agentic_chaos.process.ending import Ending
from agentic_chaos.process.launcher import Launcher
from agentic_chaos.process.run import Run
from agentic_chaos.protocols.call import Call
from agentic_chaos.protocols.classify import Classifier
from agentic_chaos.protocols.http import Request
from agentic_chaos.recording.index import Index
from agentic_chaos.recording.live import Live
from agentic_chaos.search.bypass import WatchfulEngine
from agentic_chaos.search.judge import OVERDUE, SILENT, SPINNING, Played
from agentic_chaos.search.replayer import Replayer
from agentic_chaos.search.settings import Settings

# Longer than any timeout that is meant as one; the longest seen in a framework is 1,800 s.
VIRTUAL_STALL_SECONDS = 3600.0

_TICK = 0.1
_MIN_SPIN_SECONDS = 10.0


class _SharingBodies(Classifier):
    """A trial keeps its requests until it is judged, and most are the recording's over again."""

    def __init__(self, settings: Settings, index: Index) -> None:
        super().__init__(
            target=settings.target, ignore=settings.ignore, read_only=settings.read_only
        )
        self._bodies = {each.call.request.body: each.call.request.body for each in index.all}

    def classify(self, request: Request) -> Call:
        return super().classify(request._replace(body=self._bodies.get(request.body, request.body)))


class Stage:
    def __init__(
        self, launcher: Launcher, settings: Settings, index: Index, live: Live, clean_seconds: float
    ) -> None:
        self.launcher = launcher
        self.settings = settings
        self.index = index
        self.live = live
        self._clean_seconds = clean_seconds
        self._classifier = _SharingBodies(settings, index)

    def play(
        self,
        schedule: Schedule,
        *,
        fresh: bool = False,
        real_time: bool = False,
        profile: bool = False,
        gate_type: type[Replayer] = Replayer,
        on_idle: Callable[[], None] = lambda: None,
    ) -> Played:
        """`on_idle` is called whenever the agent only waits after a fault, and when it ends."""
        settings = self.settings
        virtual = self.launcher.hooked and not (real_time or settings.real_time)
        mode = Mode(
            virtual_time=virtual,
            effects="off" if settings.allow_effects else "block",
            fork=not (fresh or settings.no_fork),
            profile=profile,
            real_stall=settings.patience,
        )
        run = self.launcher.prepare(mode)
        gate = gate_type(self.index, self.live, settings, run.stop)
        longest_stall = max(VIRTUAL_STALL_SECONDS if virtual else 0, settings.patience)
        session = ChaosSession([])
        session.redactor = self.launcher.redactor
        engine = WatchfulEngine(
            session,
            Scheduled(schedule),
            self._classifier,
            gate=gate,
            evidence=False,
            stall_limit=longest_stall,
            clock=run.now,
        )
        if not settings.allow_effects:
            engine.on_bypass = lambda what: run.stop(f"it tried {what} (--allow-effects)")
        run.start(engine)
        ending = self._see_out(run, gate, session, on_idle)
        on_idle()  # The next agent can start while this one is judged.
        attempts = gate.attempts[: len(gate.shapes)]
        for attempt in attempts:
            # Not every call of every trial: a client that signs its requests has no end of secrets.
            if attempt.sent or not schedule.strikes:
                attempt.teach(self.launcher.redactor)
        shapes = [gate.shapes[attempt.index] for attempt in attempts]
        facts = [
            attempt.facts((shape.key, shape.history_error))
            for attempt, shape in zip(attempts, shapes, strict=True)
        ]
        return Played(schedule, gate, facts, ending, engine.bugs)

    def _see_out(
        self, run: Run, gate: Replayer, session: ChaosSession, on_idle: Callable[[], None]
    ) -> Ending:
        # However slow the clean run was at any one step, a trial may be as slow, and more so.
        slack = 3 * self._clean_seconds + 5
        started = heard_at = time.monotonic()
        activity, cpu, cpu_when_heard = 0, 0.0, 0.0
        while (ending := run.wait(_TICK)) is None:
            now, cpu_before, cpu = time.monotonic(), cpu, run.cpu_seconds()
            if gate.activity != activity:
                activity, heard_at, cpu_when_heard = gate.activity, now, cpu
            elif cpu - cpu_when_heard > max(_MIN_SPIN_SECONDS, slack):
                run.stop(SPINNING)
            elif now - heard_at > self.settings.patience + slack:
                run.stop(SILENT)
            elif session.event_counts and cpu - cpu_before < _TICK / 10:
                on_idle()
            if now - started > 4 * self.settings.patience + slack:
                run.stop(OVERDUE)
        return ending
