"""Which schedules a search tries, and in what order."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence

from agentic_chaos.chaos.faults.connection import TimeoutAfterCommitFault
from agentic_chaos.chaos.faults.interruptions import KillAfterCommitFault
from agentic_chaos.chaos.faults.registry import FAULT_REGISTRY
from agentic_chaos.chaos.schedule import Position, Schedule
from agentic_chaos.search.injection_points import InjectionPoint
from agentic_chaos.search.trial import Trial
from agentic_chaos.verdict.evidence import BURST_LENGTH

BURST_FAULT = "overloaded"
_AFTER_COMMIT = (TimeoutAfterCommitFault.name, KillAfterCommitFault.name)


def singles(points: Sequence[InjectionPoint], later: Collection[Schedule] = ()) -> list[Schedule]:
    """Each point's faults. Any prefix covers as many faults and sorts of call as it can."""
    near_writes = _near_writes(points)
    candidates = [
        (point.sort, (fault, times), schedule)
        for point in points
        for fault in point.faults
        for times in ((1, BURST_LENGTH) if fault == BURST_FAULT else (1,))
        if (schedule := Schedule((point.position.hit_by(fault, times),))) not in later
    ]
    covered: set[object] = set()
    covering: list[Schedule] = []
    common_first = sorted(
        candidates,
        key=lambda each: (FAULT_REGISTRY[each[1][0]].rare, not _may_harm(each[2], near_writes)),
    )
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


def later_loops(points: Sequence[InjectionPoint]) -> dict[Schedule, Schedule]:
    """Each trial that has the model loop, with the one that starts the same loop first."""
    firsts: dict[tuple[int, str], Schedule] = {}
    later = {}
    for point in points:
        for fault in (name for name in point.faults if FAULT_REGISTRY[name].loops):
            schedule = Schedule((point.position.hit_by(fault),))
            if (first := firsts.setdefault((point.caller, fault), schedule)) != schedule:
                later[schedule] = first
    return later


def by_urgency(schedules: Sequence[Schedule], points: Sequence[InjectionPoint]) -> list[Schedule]:
    """Likely harm first. Then the smallest first, so that a finding seldom changes its schedule."""
    near_writes = _near_writes(points)

    def urgency(schedule: Schedule) -> int:
        if _may_harm(schedule, near_writes):
            return 0
        if any(FAULT_REGISTRY[name].loops for name in schedule.fault_names):
            return 1  # It is the longest, and would leave the other cores idle at the end.
        # Permanent faults need the most live calls, so they get what the others leave.
        return 3 if is_permanent(schedule) else 2

    return sorted(schedules, key=lambda each: (urgency(each), in_order(each)))


def in_order(schedule: Schedule) -> tuple[object, ...]:
    """Smallest first, and the same from search to search."""
    catalogue = list(FAULT_REGISTRY)
    faults = [catalogue.index(strike.fault) for strike in schedule.strikes]
    return schedule.simplicity, faults, str(schedule)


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
    tried_at: dict[int, list[Position]] = {}
    for point in (each for each in clean if each.faults):
        tried_at.setdefault(point.site, []).append(point.position)
    alone: dict[str, list[Position]] = {}
    for point in clean:
        places = [point.position] if point.faults else tried_at.get(point.site, [])
        alone.setdefault(point.fingerprint, []).extend(places)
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


def may_shrink(pending: Collection[Schedule], schedule: Schedule) -> bool:
    """Whether it, or its faults at an earlier call, have yet to be tried."""
    alike = (each for each in pending if each.fault_names == schedule.fault_names)
    return any(each.simplicity <= schedule.simplicity for each in alike)


def smaller(schedule: Schedule) -> Iterator[Schedule]:
    """Each shortening of a burst. A pair is tried only where neither half fails alone."""
    for position, strike in enumerate(schedule.strikes):
        for last in range(strike.first, strike.last):
            strikes = list(schedule.strikes)
            strikes[position] = strike._replace(last=last)
            yield Schedule(tuple(strikes))


def _near_writes(points: Sequence[InjectionPoint]) -> set[Position]:
    return {point.position for point in points if point.near_write}


def _may_harm(schedule: Schedule, near_writes: Collection[Position]) -> bool:
    """Whether it loses a write's reply, or damages that or the request for the write."""
    strike = schedule.strikes[-1]
    damages = _category(strike.fault) == "corrupt" and not FAULT_REGISTRY[strike.fault].rare
    at_a_write = Position(strike.anchor, strike.first) in near_writes
    return strike.fault in _AFTER_COMMIT or (damages and at_a_write)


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
