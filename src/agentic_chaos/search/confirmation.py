"""Repeats each finding away from what makes trials fast: virtual time, and forks."""

from collections.abc import Callable, Collection, Iterator, Mapping
from math import inf

from agentic_chaos.chaos.schedule import Schedule
from agentic_chaos.search.grouping import Case, as_shown_by, group, shows
from agentic_chaos.search.trial import Order, Trial
from agentic_chaos.verdict.judge import reaches
from agentic_chaos.verdict.rule import Severity
from agentic_chaos.verdict.rules.unbounded_loop import unbounded_loop

REAL_CLOCK_SECONDS = 10.0
FRESH_START_SECONDS = 2.0
"""The processor time that a search spends on starting afresh where it could fork."""
# A group is dropped as unsteady once this many of its schedules have failed to recur.
_TRIES = 3


class Confirmation:
    """It reads `trials` as they come.

    `fresh_starts` repeats start afresh, and the rest fork. Forks are believed once a fresh start
    has agreed with one, and until one disagrees. No search fails on their word alone.
    """

    def __init__(
        self,
        trials: Mapping[Schedule, Trial],
        accepted: Collection[tuple[str, str]],
        fail_on: Severity,
        fresh_starts: float,
    ) -> None:
        self.under_way: dict[Schedule, Order] = {}
        self._trials = trials
        self._accepted = accepted
        self._fail_on = fail_on
        self._fresh_starts = max(1, fresh_starts)
        self._repeats: dict[Schedule, Trial] = {}
        self._trusts_forks: bool | None = None

    def groups(self) -> list[tuple[list[Case], bool]]:
        """The groups that stand, each with whether its first case has recurred."""
        standing = []
        for cases in group(self._trials, self._accepted):
            steady = [case for case in cases if self.recurred(case) is not False]
            if steady and len(cases) - len(steady) < _TRIES:
                steady[0] = as_shown_by(self._repeat_of(steady[0]), steady[0])
                standing.append((steady, bool(self.recurred(steady[0]))))
        return standing

    def unsteady(self) -> Iterator[tuple[Case, Trial]]:
        """Each case that did not recur, with its repeat."""
        for cases in group(self._trials, self._accepted):
            for case in cases:
                if self.recurred(case) is False:
                    yield case, self._repeats[case.trial.schedule]

    def orders(self, may_shrink: Callable[[Schedule], bool]) -> list[Order]:
        """The repeats that are now due, worst first. Give each one's trial to `take`.

        A finding waits while it `may_shrink`, unless the search has yet to fail.
        """
        groups, due = self.groups(), []
        deciding = [cases for cases, _ in groups if self._decides(cases[0])]
        vouched = any(self._is_afresh(case) for cases in deciding for case in cases)
        for (lead, *_), done in groups:
            trial, must_vouch = lead.trial, not vouched and self._decides(lead)
            awaits_trust = self._trusts_forks is None and trial.schedule in self._repeats
            can_wait = done or awaits_trust or may_shrink(trial.schedule)
            if trial.schedule in self.under_way or (can_wait and not must_vouch):
                continue
            # An endless loop is long, and a fresh start runs again to have its lines counted.
            is_long = self._fresh_starts < inf and lead.symptom.kind == unbounded_loop.kind
            is_spare = self._fresh_starts >= 1 and not (is_long and vouched)
            fresh = must_vouch or is_spare or self._trusts_forks is False
            vouched |= must_vouch
            self._fresh_starts -= fresh
            real_time = trial.stored.seconds < REAL_CLOCK_SECONDS
            due.append(Order(trial.schedule, fresh=fresh, real_time=real_time, explained=True))
            self.under_way[trial.schedule] = due[-1]
        return due

    def take(self, repeat: Trial) -> bool:
        """Whether it showed all that the first trial did."""
        order, first = self.under_way.pop(repeat.schedule), self._trials[repeat.schedule]
        self._repeats[repeat.schedule] = repeat
        agrees = all(shows(repeat, each.kind) for each in first.symptoms)
        if order.fresh and self._trusts_forks is not False:
            self._trusts_forks = agrees
        return agrees

    def forget(self, schedule: Schedule) -> None:
        """Its trial is about to be judged otherwise."""
        self._repeats.pop(schedule, None)

    def recurred(self, case: Case) -> bool | None:
        repeat = self._repeat_of(case)
        if repeat is None or (repeat.forked and not self._trusts_forks):
            return None
        return shows(repeat, case.symptom.kind)

    def _repeat_of(self, case: Case) -> Trial | None:
        return case.trial if case.trial.sat_out else self._repeats.get(case.trial.schedule)

    def _is_afresh(self, case: Case) -> bool:
        order, repeat = self.under_way.get(case.trial.schedule), self._repeat_of(case)
        return order.fresh if order else repeat is not None and not repeat.forked

    def _decides(self, lead: Case) -> bool:
        return not lead.accepted and reaches(lead.symptom.severity, self._fail_on)
