"""One trial, from its order to its judged result. Local and cluster searches both run this."""

import threading
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple, Protocol

from agentic_chaos.chaos.fault_plan import FaultPlan
from agentic_chaos.chaos.faults.registry import FAULT_REGISTRY
from agentic_chaos.chaos.schedule import Schedule, in_test
from agentic_chaos.export import schema
from agentic_chaos.process.checkpoints import Checkpoint, CheckpointLost
from agentic_chaos.search.injection_points import InjectionPoint, injection_points
from agentic_chaos.search.replay_runner import ReplayRunner
from agentic_chaos.search.shortcuts import Shortcuts
from agentic_chaos.trials import timeline
from agentic_chaos.trials.explanation import Explainer
from agentic_chaos.trials.runner import Finished
from agentic_chaos.trials.transcript import Messages, Transcriber
from agentic_chaos.verdict.baseline import Baseline
from agentic_chaos.verdict.judge import Judgement, Symptom
from agentic_chaos.verdict.trace import Fallback


class Order(NamedTuple):
    schedule: Schedule
    scout_for: tuple[str, ...] | None = None
    """If the agent survives, find where these faults could strike next. Empty for the defaults."""
    exhaustive: bool = False
    """Scout every later call, and not a sample of each site's."""
    fresh: bool = False
    real_time: bool = False
    whole_output: bool = False
    fallback: Fallback | None = None
    """What the agent turned to in another trial, when the same call failed for good."""
    explained: bool = False
    """Its symptoms are to have their `lines`, which takes a slower run."""


class Trial(NamedTuple):
    """One trial's result, with secrets removed."""

    schedule: Schedule
    symptoms: list[Symptom]
    stored: schema.Trial
    next_points: list[InjectionPoint]
    sat_out: bool
    """A fresh process sat through a whole stall on the real clock. That needs no repeat."""
    fallback: Fallback | None = None
    """What got it past a permanent fault."""
    messages: Messages | None = None
    """Those that its stored timeline names."""
    forked: bool = False
    took_shortcut: bool = False


class TrialPool(Protocol):
    @property
    def places(self) -> int:
        """How many trials run at once."""

    def run(self, orders: Iterable[Order]) -> Iterator[Trial]:
        """The orders' trials, started in order and given as they end."""


class Tester:
    """Carries out orders. Thread-safe. `anchored` has the signatures of the calls that race."""

    def __init__(
        self, runner: ReplayRunner, baseline: Baseline, anchored: frozenset[str], clean: Finished
    ) -> None:
        self.anchored = anchored
        self.transcriber = Transcriber(runner.workload.redactor)
        self.shortcuts = Shortcuts(runner, baseline)
        self._runner = runner
        self._baseline = baseline
        self._explainer = Explainer(runner.workload.redactor)
        self._clean = clean
        self._counting_clean = threading.Lock()
        self._faults_by_request: dict[Hashable, tuple[str, ...]] = {}

    def run(self, order: Order, on_idle: Callable[[], None] = lambda: None) -> Trial:
        """A fork at a call is not trusted with a doubt, nor with a repeat."""
        is_plain = not (order.fresh or order.real_time or order.explained)
        if is_plain and (checkpoint := self.shortcuts.to(order.schedule)):
            with suppress(CheckpointLost):
                trial = self._run(order, on_idle, checkpoint)
                if trial.stored.outcome != "inconclusive":
                    return trial
        return self._run(order, on_idle, None)

    def _run(self, order: Order, on_idle: Callable[[], None], start: Checkpoint | None) -> Trial:
        runner = self._runner
        finished, judgement, guessed = self._play(order, on_idle, start, resumes=False)
        if guessed and judgement.outcome != "right":
            other = self._play(order, lambda: None, start, resumes=True)
            if other[1].outcome == "right":
                finished, judgement, _ = other
        trace, ending = finished.trace, finished.ending
        hits = [call.index for call in trace.calls if call.fault] or [0]
        story, messages = timeline.story_of(
            finished, judgement.symptoms, self.transcriber, whole=order.whole_output, replayed=True
        )
        stored = schema.Trial(
            schedule=in_test(runner.test, str(order.schedule)),
            outcome=judgement.outcome,
            reason=judgement.doubt,
            **story,
        )
        points = []
        if judgement.outcome == "right" and order.scout_for is not None:
            in_a_race = any(strike.anchor for strike in order.schedule.strikes)
            anchored = None if in_a_race else self.anchored
            points = injection_points(
                finished,
                order.scout_for,
                bool(runner.settings.resume),
                anchored,
                self._faults_by_request,
                order.exhaustive,
            )
        sat_out = trace.cut_off == "outwaited" and not ending.forked
        sat_out = sat_out and ending.real_seconds >= runner.settings.patience
        return Trial(
            order.schedule,
            self._explained(order, finished, judgement.symptoms),
            stored,
            points[hits[-1] + 1 :],
            sat_out,
            judgement.fallback,
            messages,
            ending.forked,
            start is not None,
        )

    def _explained(self, order: Order, finished: Finished, found: list[Symptom]) -> list[Symptom]:
        if not (order.explained and found):
            return self._explainer.explained(found, finished)
        if self._counts_lines(order):
            return self._explainer.explained(found, finished, self.counted_clean())
        forked = order._replace(fresh=False, real_time=False)
        again, judgement, _ = self._play(forked, lambda: None, None, resumes=False)
        lines = {
            each.kind: each.lines for each in self._explained(forked, again, judgement.symptoms)
        }
        framed = self._explainer.explained(found, finished)
        return [each._replace(lines=lines.get(each.kind, ())) for each in framed]

    def _counts_lines(self, order: Order) -> bool:
        """Counting slows a fresh process's imports, so a fork does it where one can be spared."""
        return order.explained and not (order.fresh and self._runner.has_spare_replays)

    def counted_clean(self) -> Finished:
        with self._counting_clean:
            if not self._clean.ending.ran and self._runner.has_spare_replays:
                self._clean = self._runner.replay(FaultPlan(), lines=True)
            return self._clean

    def _play(
        self, order: Order, on_idle: Callable[[], None], start: Checkpoint | None, *, resumes: bool
    ) -> tuple[Finished, Judgement, bool]:
        """Also tells whether the stand-in had to guess what a nudge after a cut text asked for."""
        runner, plan = self._runner, FaultPlan.following(order.schedule)
        gate = runner.gate(resumes=resumes)
        finished = runner.replay(
            plan,
            gate,
            fresh=order.fresh,
            real_time=order.real_time,
            lines=self._counts_lines(order),
            start_at=start,
            on_idle=on_idle,
        )
        guessed = gate.stand_in is not None and gate.stand_in.guessed
        return finished, runner.judge(finished.trace, self._baseline, order.fallback), guessed


def may_skip_fallback(trial: Trial) -> bool:
    """Whether it stopped under a permanent fault, with nothing worse to its name."""
    stopped = trial.stored.outcome in ("stopped", "failed") and trial.fallback is None
    mild = all(symptom.severity == "low" for symptom in trial.symptoms)
    fault = FAULT_REGISTRY[trial.schedule.strikes[0].fault]
    return stopped and mild and fault.category == "permanent"
