"""Which schedules a search tries, and in what order."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from agentic_chaos.chaos.faults.registry import FAULT_REGISTRY
from agentic_chaos.chaos.schedule import Position, Schedule
from agentic_chaos.search.injection_points import InjectionPoint
from agentic_chaos.search.trial import Trial
from agentic_chaos.verdict.evidence import BURST_LENGTH

BURST_FAULT = "overloaded"


def singles(points: Sequence[InjectionPoint]) -> list[Schedule]:
    """Every fault at every call. Any prefix covers as many faults and sorts of call as it can."""
    candidates = [
        (point.sort, (fault, times), Schedule((point.position.hit_by(fault, times),)))
        for point in points
        for fault in point.faults
        for times in ((1, BURST_LENGTH) if fault == BURST_FAULT else (1,))
    ]
    covered: set[object] = set()
    covering: list[Schedule] = []
    common_first = sorted(candidates, key=lambda each: FAULT_REGISTRY[each[1][0]].rare)
    for wanted in (2, 1):  # First those that are new in both respects.
        for sort, fault, schedule in common_first:
            if len({sort, fault} - covered) >= wanted:
                covered |= {sort, fault}
                covering.append(schedule)
    repeats: Counter[object] = Counter()
    rank = {}
    for sort, fault, schedule in candidates:
        repeats[sort, fault] += 1
        rank[schedule] = repeats[sort, fault]
    return list(dict.fromkeys([*covering, *sorted(rank, key=rank.__getitem__)]))


def is_permanent(schedule: Schedule) -> bool:
    return any(_category(each.fault) == "permanent" or each.length > 1 for each in schedule.strikes)


def at_same_call(one: Schedule, other: Schedule) -> bool:
    """Whether each has one strike, and those begin at one call."""
    places = [[(strike.anchor, strike.first) for strike in each.strikes] for each in (one, other)]
    return places[0] == places[1] and len(places[0]) == 1


def pairs(
    firsts: Sequence[Trial], clean: Sequence[InjectionPoint], tried: Mapping[Schedule, Trial]
) -> list[Schedule]:
    """A second fault on each call that a survived first one led to, less equivalent pairs."""
    alone: dict[str, list[Position]] = {}
    for point in clean:
        alone.setdefault(point.fingerprint, []).append(point.position)
    asked_at = {point.position: point.fingerprint for point in clean}
    seen: set[object] = set()
    provoked: list[Schedule] = []
    later: list[Schedule] = []
    for first in sorted(firsts, key=lambda trial: (trial.schedule.simplicity, str(trial.schedule))):
        (strike,) = first.schedule.strikes
        if first.stored.outcome != "right" or is_permanent(first.schedule):
            continue
        place = Position(strike.anchor, strike.first)
        path = tuple(sorted(point.fingerprint for point in first.next_points))
        new = [
            each
            for each in first.next_points
            if each.fingerprint == asked_at[place] or each.fingerprint not in alone
        ]
        if not new:  # The agent did not react, so a second fault is as good as a first.
            continue
        for point in first.next_points:
            if point in new:
                # Each fault may have a handler of its own, even where all send the same next.
                into, faults = provoked, list(point.faults)
            else:
                # By now, first faults of one class that led to the same calls are alike.
                likeness = place, path, _category(strike.fault), point.position
                into, faults = later, _later_faults(point, strike.fault, likeness in seen)
                seen.add(likeness)
            into.extend(
                Schedule((strike, point.position.hit_by(fault)))
                for fault in faults
                if not _fails_alone(fault, alone.get(point.fingerprint, ()), tried)
            )
    return provoked + later


def smaller(schedule: Schedule) -> Iterator[Schedule]:
    """Each shortening of a burst. A pair is tried only where neither half fails alone."""
    for position, strike in enumerate(schedule.strikes):
        for last in range(strike.first, strike.last):
            strikes = list(schedule.strikes)
            strikes[position] = strike._replace(last=last)
            yield Schedule(tuple(strikes))


def _later_faults(point: InjectionPoint, first: str, covered: bool) -> list[str]:
    """The same transient fault again is always tried: it may have a budget of its own."""
    if covered:
        return [each for each in point.faults if each == first and _category(each) == "transient"]
    return [each for each in point.faults if _category(each) in ("transient", "corrupt")]


def _fails_alone(fault: str, places: Sequence[Position], tried: Mapping[Schedule, Trial]) -> bool:
    trials = (tried.get(Schedule((place.hit_by(fault),))) for place in places)
    return any(trial and trial.stored.outcome in ("failed", "inconclusive") for trial in trials)


def _category(fault: str) -> str:
    return FAULT_REGISTRY[fault].category
