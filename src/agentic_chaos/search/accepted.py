"""What an earlier search found, for `--accept`."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import NamedTuple

from agentic_chaos.chaos.schedule import Position, Schedule
from agentic_chaos.export import schema
from agentic_chaos.search.injection_points import InjectionPoint
from agentic_chaos.support.errors import UsageError
from agentic_chaos.support.files import StrPath, check_format, read_json


class _Finding(schema.Symptom):
    schedule: str
    also: tuple[str, ...] = ()


class _Trial(schema.Stored):
    schedule: schema.ScheduleText


class _Result(schema.Stored):
    """Only kinds and schedules are required, since people trim these files by hand."""

    findings: list[_Finding]
    inconclusive: tuple[schema.Doubt, ...] = ()
    calls: tuple[schema.StoredRow, ...] = ()
    results: tuple[_Trial, ...] = ()
    exhaustive: bool = True


class Accepted(NamedTuple):
    known: Collection[tuple[str, Schedule]] = ()
    """Each kind and schedule, with "inconclusive" as a kind."""
    calls: Sequence[schema.Row] = ()
    """Those of the recording that the schedules are of."""
    sampled: Collection[Schedule] = ()
    """The schedules that were tried, if each stood for its site."""

    def at(self, points: Sequence[InjectionPoint], test: str) -> set[tuple[str, str]]:
        """What is known of one test or command, whose calls may now be in another order."""
        calls = [call for call in self.calls if call.site.rpartition("/")[0] == test]
        moves = _moves(calls, points)
        ours = [(kind, schedule) for kind, schedule in self.known if schedule.test == test]
        found = {(kind, new) for kind, old in ours for new in _moved(old, moves)}
        if not (sampled := [each for each in self.sampled if each.test == test]):
            return found
        wider = _widened(moves, points, {str(_start(each)) for each in sampled})
        point_at = {point.position: point for point in points}
        now = {
            each: [point_at[at] for at in moves.get(str(_start(each)), ())]
            for each in (*sampled, *(old for _, old in ours))
        }
        spared = {
            (kind, point.site, *each.fault_names)
            for kind in {kind for kind, _ in ours}
            for each in sampled
            if (kind, each) not in self.known
            for point in now[each]
        }
        for kind, old in ours:
            # One that is still tried, and that others of its site lacked, is that call's own.
            if not any(p.faults and (kind, p.site, *old.fault_names) in spared for p in now[old]):
                found.update((kind, new) for new in _moved(old, wider))
        return found


def load_accepted(path: StrPath) -> Accepted:
    source, document = f"The search result {path}", read_json(path, "search result")
    if not schema.is_exploration(document):
        raise UsageError(f"{source} is not one: give an explore.json that explore wrote.")
    check_format(document.get("format"), schema.SEARCH_FORMAT, source)
    found = schema.read(_Result, document, source)
    known = {("inconclusive", doubt.schedule) for doubt in found.inconclusive if doubt.is_trial}
    known |= {(each.kind, at) for each in found.findings for at in (each.schedule, *each.also)}
    parsed = {(kind.strip().lower(), Schedule.parse(at)) for kind, at in known}
    sampled = [] if found.exhaustive else [Schedule.parse(t.schedule) for t in found.results]
    return Accepted(parsed, found.calls, sampled)


def _start(schedule: Schedule) -> Position:
    return Position(schedule.strikes[0].anchor, schedule.strikes[0].first)


def _moved(schedule: Schedule, moves: dict[str, list[Position]]) -> list[str]:
    first, *later = schedule.strikes
    old, found = _start(schedule), []
    for new in moves.get(str(old), [old]):  # A trimmed file does not say what its calls were.
        # A second fault is counted in the run that the first has changed.
        shift = 0 if new.anchor or old.anchor else new.number - old.number
        rest = (
            s if s.anchor else Position("", s.first + shift).hit_by(s.fault, s.length)
            for s in later
        )
        found.append(str(Schedule((new.hit_by(first.fault, first.length), *rest))))
    return found


def _moves(
    calls: Sequence[schema.Row], points: Sequence[InjectionPoint]
) -> dict[str, list[Position]]:
    """Where each old call is now: by its subject, or else by its label and its turn."""
    subjects = {call.subject for call in calls}
    left = [point for point in points if point.subject not in subjects]
    moves = {}
    for call in calls:
        same = [point for point in points if point.subject == call.subject]
        if not same and (
            alike := next((p for p in left if _form(p.label) == _form(call.label)), None)
        ):
            left.remove(alike)
            same = [alike]
        moves[call.site.rpartition("/")[2]] = [point.position for point in same]
    return moves


def _widened(
    moves: dict[str, list[Position]], points: Sequence[InjectionPoint], tried: Collection[str]
) -> dict[str, list[Position]]:
    """Each old call also stands for those of its site that are tried now, and were not then."""
    site_at, newly = {point.position: point.site for point in points}, defaultdict(list)
    again = {position for old in tried for position in moves.get(old, ())}
    for point in (each for each in points if each.faults and each.position not in again):
        newly[point.site].append(point.position)
    sites = ((old, now, {site_at[each] for each in now}) for old, now in moves.items())
    return {old: now + [each for n in alike for each in newly[n]] for old, now, alike in sites}


def _form(label: str) -> str:
    """An id in a path may be another in each recording."""
    return re.sub(r"[^/ ]*\d[^/ ]*", "*", label)
