"""The search itself: try, pair, shrink, group and confirm."""

import math
import time
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

from agentic_chaos.chaos.fault_plan import parse_fault_names
from agentic_chaos.chaos.faults.registry import load_plugins
from agentic_chaos.chaos.schedule import Schedule, in_test
from agentic_chaos.export.schema import Doubt
from agentic_chaos.search import plan
from agentic_chaos.search.accepted import Accepted
from agentic_chaos.search.confirmation import FRESH_START_SECONDS, Confirmation
from agentic_chaos.search.grouping import Case, shows
from agentic_chaos.search.injection_points import injection_points
from agentic_chaos.search.plan import in_order
from agentic_chaos.search.preparation import Prepared
from agentic_chaos.search.suite import own_calls
from agentic_chaos.search.trial import Order, Trial, TrialPool, may_skip_fallback
from agentic_chaos.support.checks import require_positive
from agentic_chaos.support.errors import UsageError
from agentic_chaos.support.text import counted
from agentic_chaos.trials.observer import Observer
from agentic_chaos.trials.pool import Backlog
from agentic_chaos.verdict.rule import Severity
from agentic_chaos.verdict.rules.unbounded_loop import unbounded_loop
from agentic_chaos.verdict.trace import Fallback

_LONG_SEARCH_SECONDS = 120
_REGROUPING_GROWTH = 1.05
_TRY_PLAINLY = "--no-fork --real-time runs every trial that way."


class Extent(NamedTuple):
    """How far a search goes, where it runs, and what counts."""

    faults: tuple[str, ...]
    """Empty for the default faults."""
    depth: int
    max_trials: int | None
    jobs: int | None
    cluster: str | None
    fail_on: Severity
    accepted: Accepted
    exhaustive: bool = False

    @classmethod
    def of(cls, faults: str | Sequence[str] | None, *rest: Any) -> "Extent":
        named = faults if isinstance(faults, str | None) else ",".join(faults)
        load_plugins()  # A broken one is bad input, so it must show before the agent runs.
        extent = cls(() if named is None else tuple(parse_fault_names(named)), *rest)
        if extent.depth not in (1, 2):
            raise UsageError(f"--depth must be 1 or 2, not {extent.depth}.")
        for flag, value in (("--max-trials", extent.max_trials), ("--jobs", extent.jobs)):
            if value is not None:
                require_positive(value, flag)
        return extent


class Search:
    """Its attributes hold the results so far, also after an interruption."""

    def __init__(
        self, ready: Prepared, pool: TrialPool, extent: Extent, observer: Observer
    ) -> None:
        self.extent = extent
        clean, test = ready.calibration.clean, ready.runner.test
        spared = own_calls(test, clean.trace.calls, clean.ending.tests) if test else ()
        kills, anchored = bool(ready.runner.settings.resume), ready.tester.anchored
        self.points = injection_points(
            clean,
            extent.faults,
            kills,
            anchored,
            {},
            extent.exhaustive,
            spared,
            ready.tester.counted_clean,
        )
        self._accepted = extent.accepted.at(self.points, test)
        self.trials: dict[Schedule, Trial] = {}
        self.trial_seconds = 0.0
        self.untried = 0
        self.exhausted = False
        self.interrupted = False
        self._ready = ready
        self._pool = pool
        self._observer = observer
        saved = 0 if extent.exhaustive else ready.runner.workload.saved_by_forking()
        fresh_starts = FRESH_START_SECONDS / saved if saved else math.inf
        self._confirmation = Confirmation(self.trials, self._accepted, extent.fail_on, fresh_starts)
        self._orders: dict[Schedule, Order] = {}
        self._shown: set[tuple[Schedule, str]] = set()

    def run(self) -> None:
        try:
            self._try_all()
            self._compare_fallbacks()
            self._shrink()
        except KeyboardInterrupt:
            self.interrupted = True

    def groups(self) -> list[tuple[list[Case], bool]]:
        """The groups that stand, each with whether its first case has recurred."""
        return self._confirmation.groups()

    @property
    def passed_over(self) -> int:
        """How many calls got no fault because others of their site did."""
        tried = {point.site for point in self.points if point.faults}
        return sum(point.site in tried and not point.faults for point in self.points)

    def unapplied(self) -> tuple[str, ...]:
        """The faults that the user named, and that would fire at no call."""
        applied = {name for point in self.points for name in point.faults}
        applied.update(name for schedule in self.trials for name in schedule.fault_names)
        return tuple(name for name in self.extent.faults if name not in applied)

    def fell_back(self) -> list[Schedule]:
        """The schedules under which the agent did its task with a fallback."""
        return sorted((each for each, t in self.trials.items() if t.fallback), key=in_order)

    def doubts(self) -> list[Doubt]:
        reasons = {
            s: t.stored.reason for s, t in self.trials.items() if t.stored.outcome == "inconclusive"
        }
        for case, again in self._confirmation.unsteady():
            reasons[again.schedule] = (
                f"It showed {case.symptom.kind} once. "
                f"{'Run again,' if again.forked else 'In a fresh process'} it "
                f"{again.stored.ending}. {again.stored.reason or _TRY_PLAINLY}"
            ).strip()
        return [
            Doubt(
                schedule=in_test(self._ready.runner.test, str(each)),
                reason=reasons[each],
                accepted=("inconclusive", str(each)) in self._accepted,
            )
            for each in sorted(reasons, key=in_order)
        ]

    def _try_all(self) -> None:
        loops = {} if self.extent.exhaustive else plan.later_loops(self.points)
        singles, deeper = plan.singles(self.points, loops), self.extent.depth > 1
        chosen, started = singles[: self.extent.max_trials], time.monotonic()
        try:
            if self.extent.cluster is None:
                clean = self._ready.calibration.clean
                self._ready.tester.shortcuts.open(clean, self.points, len(chosen))
            self._announce(chosen)
            self.untried = self._try("Trying faults", singles, scout=deeper)
            # An endless loop is the same wherever it begins. One that ends may end otherwise.
            cut = {s for s, trial in self.trials.items() if shows(trial, unbounded_loop.kind)}
            ending = [each for each, first in loops.items() if first not in cut]
            self.untried += self._try("Trying loops", ending, scout=False)
            if deeper:
                pairs = plan.pairs(list(self.trials.values()), self.points, self.trials)
                self.untried += self._try("Trying pairs", pairs, scout=False)
        finally:
            self.trial_seconds = time.monotonic() - started
        self.exhausted = not self.untried

    def _announce(self, trials: list[Schedule]) -> None:
        calibration, limit, note = (
            self._ready.calibration,
            self._ready.live.limit,
            self._observer.note,
        )
        size = f"{counted(len(self.points), 'call')}, {counted(len(trials), 'trial')}"
        live = f"At most {counted(limit, 'call')} will go" if limit else "No call will go"
        if test := self._ready.runner.test:
            size = f"{test}: {size}"
        played = "" if self._ready.runner.settings.live else " A stand-in plays the model."
        note(f"{size}.{played} {live} to the real {'one' if played else 'model'}.")
        if calibration.unforked:
            note(f"Each trial starts afresh: {calibration.unforked}.")
        spared = (each.seconds for each in map(self._ready.tester.shortcuts.to, trials) if each)
        work = len(trials) * calibration.clean.ending.real_seconds - sum(spared)
        estimate = work / self._pool.places
        if estimate > _LONG_SEARCH_SECONDS:
            note(
                f"This will take about {counted(round(estimate / 60), 'minute')}. --max-trials N "
                "shortens it, and covers every fault and every kind of call first."
            )

    def _try(self, phase: str, schedules: list[Schedule], *, scout: bool) -> int:
        """Returns how many of them `max_trials` left no room for."""
        limit = self.extent.max_trials
        chosen = schedules if limit is None else schedules[: max(0, limit - len(self.trials))]
        faults, exhaustive = self.extent.faults, self.extent.exhaustive
        orders = [
            Order(each, faults if scout and not plan.is_permanent(each) else None, exhaustive)
            for each in plan.by_urgency(chosen, self.points)
        ]
        self._carry_out(phase, orders)
        return len(schedules) - len(chosen)

    def _compare_fallbacks(self) -> None:
        """Judge again each trial that stopped at a call where another one fell back."""
        orders = [
            Order(schedule, fallback=fallback)
            for schedule, trial in self.trials.items()
            if may_skip_fallback(trial) and (fallback := self._fallback_at(schedule))
        ]
        self._carry_out("Comparing fallbacks", orders)

    def _fallback_at(self, schedule: Schedule) -> Fallback | None:
        alike = (each for each in self.fell_back() if plan.at_same_call(each, schedule))
        return next((self.trials[each].fallback for each in alike), None)

    def _shrink(self) -> None:
        wanted = dict.fromkeys(
            less
            for schedule, trial in self.trials.items()
            for symptom in trial.symptoms
            if not any(
                shows(self.trials.get(each), symptom.kind) for each in plan.smaller(schedule)
            )
            for less in plan.smaller(schedule)
            if less not in self.trials
        )
        self._try("Shrinking", list(wanted), scout=False)

    def _carry_out(self, phase: str, orders: list[Order]) -> None:
        """What they find is confirmed meanwhile, ahead of those that have yet to start."""
        if not orders:
            return
        self._observer.phase(phase, len(orders))
        self._orders.update((order.schedule, order) for order in orders)
        backlog, confirmation = Backlog(orders), self._confirmation
        pending, failures, grouped = {order.schedule for order in orders}, 0, 0
        for trial in self._pool.run(backlog):
            if is_repeat := trial.schedule in confirmation.under_way:
                if not confirmation.take(trial):
                    backlog.put_first(again := self._without_shortcuts())
                    pending.update(order.schedule for order in again)
                self._show_confirmed()
            else:
                self.trials[trial.schedule] = trial
                confirmation.forget(trial.schedule)
                self._observer.ended(failed=bool(trial.symptoms))
                pending.remove(trial.schedule)
                failures += bool(trial.symptoms)
            # Grouping reads every trial, so it grows rarer as they grow many.
            if is_repeat or not pending or failures > grouped * _REGROUPING_GROWTH:
                grouped = failures
                backlog.put_first(
                    order._replace(fallback=self._fallback_at(order.schedule))
                    for order in confirmation.orders(partial(plan.may_shrink, pending))
                )

    def _without_shortcuts(self) -> list[Order]:
        """Takes back the failures of forks at a call, since one such may be the fork's doing."""
        self._ready.tester.shortcuts.abandon()
        failed = [each for each, t in self.trials.items() if t.took_shortcut and t.symptoms]
        doubted = [each for each in failed if each not in self._confirmation.under_way]
        for schedule in doubted:
            del self.trials[schedule]
        return [self._orders[schedule] for schedule in doubted]

    def _show_confirmed(self) -> None:
        for cases, confirmed in self.groups():
            names = [(case.trial.schedule, case.symptom.kind) for case in cases]
            if confirmed and not cases[0].accepted and self._shown.isdisjoint(names):
                self._shown.add(names[0])
                self._observer.found(cases[0].symptom, cases[0].trial.stored.schedule)
