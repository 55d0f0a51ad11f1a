"""The search itself: try, pair, shrink, group and confirm."""

import time
from collections.abc import Collection, Sequence

from agentic_chaos.chaos.schedule import Schedule
from agentic_chaos.search import plan
from agentic_chaos.search.grouping import Case, group, in_order, shows
from agentic_chaos.search.results import Doubt
from agentic_chaos.search.settings import Extent
from agentic_chaos.search.sites import Opening
from agentic_chaos.search.trial import Order, Runner, Trial

REAL_CLOCK_SECONDS = 10.0
# A group is dropped as unsteady once this many of its schedules have failed to recur.
_CONFIRMATION_TRIES = 3


class Observer:
    """Hears how a search is going. This one says nothing."""

    def note(self, text: str) -> None:
        """Something that the user should know now."""

    def phase(self, name: str, trials: int) -> None:
        """This many trials begin."""

    def ended(self, trial: Trial) -> None:
        """One of them has ended."""


class Search:
    """Its attributes hold the results so far, also after an interruption."""

    def __init__(
        self,
        runner: Runner,
        openings: Sequence[Opening],
        extent: Extent,
        accepted: Collection[tuple[str, str]],
        observer: Observer,
    ) -> None:
        self.trials: dict[Schedule, Trial] = {}
        self.trial_seconds = 0.0
        self.exhausted = False
        self._runner = runner
        self._openings = openings
        self._extent = extent
        self._accepted = accepted
        self._observer = observer
        self._repeats: dict[Schedule, Trial] = {}

    def run(self) -> None:
        deeper = self._extent.depth > 1
        started = time.monotonic()
        try:
            whole = self._try("Trying faults", plan.singles(self._openings), scout=deeper)
            if deeper:
                pairs = plan.pairs(list(self.trials.values()), self._openings, self.trials)
                whole &= self._try("Trying pairs", pairs, scout=False)
        finally:
            self.trial_seconds = time.monotonic() - started
        self.exhausted = whole
        self._shrink()
        for _ in range(_CONFIRMATION_TRIES):
            self._confirm()

    def groups(self) -> list[tuple[list[Case], bool]]:
        """The groups that stand, each with whether its first case has recurred."""
        standing = []
        for cases in group(self.trials, self._accepted):
            steady = [case for case in cases if self._recurred(case) is not False]
            if steady and len(cases) - len(steady) < _CONFIRMATION_TRIES:
                standing.append((steady, bool(self._recurred(steady[0]))))
        return standing

    def doubts(self) -> list[Doubt]:
        reasons = {s: t.reason for s, t in self.trials.items() if t.outcome == "inconclusive"}
        for cases in group(self.trials, self._accepted):
            for case in cases:
                if self._recurred(case) is False:
                    again = self._repeats[case.trial.schedule]
                    reasons[again.schedule] = (
                        f"It showed {case.symptom.kind} once. In a fresh process it "
                        f"{again.ending}. {again.reason}"
                    ).strip()
        return [
            Doubt(str(each), reasons[each], ("inconclusive", str(each)) in self._accepted)
            for each in sorted(reasons, key=in_order)
        ]

    def _try(self, phase: str, schedules: list[Schedule], *, scout: bool) -> bool:
        """Returns whether `max_trials` left room for them all."""
        limit = self._extent.max_trials
        chosen = schedules if limit is None else schedules[: max(0, limit - len(self.trials))]
        # Permanent faults need the most live calls, so they get what the others leave.
        orders = [
            Order(each, self._extent.faults if scout and not plan.is_permanent(each) else ())
            for each in sorted(chosen, key=plan.is_permanent)
        ]
        self._carry_out(phase, orders, self.trials)
        return len(chosen) == len(schedules)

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

    def _confirm(self) -> None:
        leads = {
            cases[0].trial.schedule: cases[0].trial for cases, done in self.groups() if not done
        }
        orders = [
            Order(schedule, fresh=True, real_time=trial.seconds < REAL_CLOCK_SECONDS)
            for schedule, trial in leads.items()
        ]
        self._carry_out("Confirming", orders, self._repeats)

    def _recurred(self, case: Case) -> bool | None:
        repeat = case.trial if case.trial.sat_out else self._repeats.get(case.trial.schedule)
        return None if repeat is None else shows(repeat, case.symptom.kind)

    def _carry_out(self, phase: str, orders: list[Order], into: dict[Schedule, Trial]) -> None:
        if orders:
            self._observer.phase(phase, len(orders))
            for trial in self._runner.run(orders):
                into[trial.schedule] = trial
                self._observer.ended(trial)
