"""Which schedules a search tries, and in what order."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from agentic_chaos.chaos.faults.registry import FAULT_REGISTRY
from agentic_chaos.chaos.schedule import Schedule, Site
from agentic_chaos.search.sites import Opening
from agentic_chaos.search.trial import Trial

BURST_FAULT = "overloaded"
# Outlasts the three attempts of the providers' SDKs, and so wakes the retries above them.
BURST_LENGTH = 3


def singles(openings: Sequence[Opening]) -> list[Schedule]:
    """Every fault at every call. Any prefix covers as many faults and sorts of call as it can."""
    candidates = [
        (opening.sort, (fault, times), Schedule((opening.site.hit_by(fault, times),)))
        for opening in openings
        for fault in opening.faults
        for times in ((1, BURST_LENGTH) if fault == BURST_FAULT else (1,))
    ]
    covered: set[object] = set()
    covering: set[Schedule] = set()
    for wanted in (2, 1):  # First those that are new in both respects.
        for sort, fault, schedule in candidates:
            if len({sort, fault} - covered) >= wanted:
                covered |= {sort, fault}
                covering.add(schedule)
    repeats: Counter[object] = Counter()
    rank = {}
    for sort, fault, schedule in candidates:
        repeats[sort, fault] += 1
        rank[schedule] = 0 if schedule in covering else repeats[sort, fault]
    return sorted(rank, key=rank.__getitem__)


def is_permanent(schedule: Schedule) -> bool:
    return any(_category(each.fault) == "permanent" or each.length > 1 for each in schedule.strikes)


def pairs(
    firsts: Sequence[Trial], clean: Sequence[Opening], tried: Mapping[Schedule, Trial]
) -> list[Schedule]:
    """A second fault on each call that a survived first one led to, less equivalent pairs."""
    alone: dict[str, list[Site]] = {}
    for opening in clean:
        alone.setdefault(opening.key, []).append(opening.site)
    asked_at = {opening.site: opening.key for opening in clean}
    seen: set[object] = set()
    provoked: list[Schedule] = []
    later: list[Schedule] = []
    for first in sorted(firsts, key=lambda trial: (trial.schedule.simplicity, str(trial.schedule))):
        (strike,) = first.schedule.strikes
        if first.outcome != "right" or is_permanent(first.schedule):
            continue
        site = Site(strike.anchor, strike.first)
        path = tuple(sorted(opening.key for opening in first.next_openings))
        new = [
            each
            for each in first.next_openings
            if each.key == asked_at[site] or each.key not in alone
        ]
        if not new:  # The agent did not react, so a second fault is as good as a first.
            continue
        for opening in first.next_openings:
            if opening in new:
                # Each fault may have a handler of its own, even where all send the same next.
                into, faults = provoked, list(opening.faults)
            else:
                # By now, first faults of one class that led to the same calls are alike.
                likeness = site, path, _category(strike.fault), opening.site
                into, faults = later, _later_faults(opening, strike.fault, likeness in seen)
                seen.add(likeness)
            into.extend(
                Schedule((strike, opening.site.hit_by(fault)))
                for fault in faults
                if not _fails_alone(fault, alone.get(opening.key, ()), tried)
            )
    return provoked + later


def smaller(schedule: Schedule) -> Iterator[Schedule]:
    """Each shortening of a burst. A pair is tried only where neither half fails alone."""
    for position, strike in enumerate(schedule.strikes):
        for last in range(strike.first, strike.last):
            strikes = list(schedule.strikes)
            strikes[position] = strike._replace(last=last)
            yield Schedule(tuple(strikes))


def _later_faults(opening: Opening, first: str, covered: bool) -> list[str]:
    """The same transient fault again is always tried: it may have a budget of its own."""
    if covered:
        return [each for each in opening.faults if each == first and _category(each) == "transient"]
    return [each for each in opening.faults if _category(each) in ("transient", "corrupt")]


def _fails_alone(fault: str, sites: Sequence[Site], tried: Mapping[Schedule, Trial]) -> bool:
    trials = (tried.get(Schedule((site.hit_by(fault),))) for site in sites)
    return any(trial and trial.outcome in ("failed", "inconclusive") for trial in trials)


def _category(fault: str) -> str:
    return FAULT_REGISTRY[fault].category
