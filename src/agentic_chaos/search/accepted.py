"""What an earlier search found, for `--accept`."""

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


class _Result(schema.Stored):
    """Only kinds and schedules are required, since people trim these files by hand."""

    findings: list[_Finding]
    inconclusive: tuple[schema.Doubt, ...] = ()
    calls: tuple[schema.StoredRow, ...] = ()


class Accepted(NamedTuple):
    known: Collection[tuple[str, str]] = ()
    """Each kind and schedule, with "inconclusive" as a kind."""
    calls: Sequence[schema.Row] = ()
    """Those of the recording that the schedules are of."""

    def at(self, points: Sequence[InjectionPoint]) -> set[tuple[str, str]]:
        """`known`, for a recording that may have its calls in another order."""
        moves = self._moves(points)
        return {(kind, new) for kind, old in self.known for new in _moved(old, moves)}

    def _moves(self, points: Sequence[InjectionPoint]) -> dict[str, list[Position]]:
        """Where each old call is now: by its subject, or else by its label and its turn."""
        subjects = {call.subject for call in self.calls}
        left = [point for point in points if point.subject not in subjects]
        moves = {}
        for call in self.calls:
            same = [point for point in points if point.subject == call.subject]
            if not same and (alike := next((p for p in left if p.label == call.label), None)):
                left.remove(alike)
                same = [alike]
            if same:
                moves[call.site] = [point.position for point in same]
        return moves


def load_accepted(path: StrPath) -> Accepted:
    source, document = f"The search result {path}", read_json(path, "search result")
    if not schema.is_exploration(document):
        raise UsageError(f"{source} is not one: give an explore.json that explore wrote.")
    check_format(document.get("format"), schema.SEARCH_FORMAT, source)
    found = schema.read(_Result, document, source)
    known = {("inconclusive", doubt.schedule) for doubt in found.inconclusive}
    known |= {(each.kind, at) for each in found.findings for at in (each.schedule, *each.also)}
    plain = {(kind.strip().lower(), schedule.strip().lower()) for kind, schedule in known}
    for _, schedule in plain:
        Schedule.parse(schedule)  # A bad one is refused before anything runs.
    return Accepted(plain, found.calls)


def _moved(schedule: str, moves: dict[str, list[Position]]) -> list[str]:
    first, *later = Schedule.parse(schedule).strikes
    old = Position(first.anchor, first.first)
    found = []
    for new in moves.get(str(old), [old]):
        # A second fault is counted in the run that the first has changed.
        shift = 0 if new.anchor or old.anchor else new.number - old.number
        rest = (
            s if s.anchor else Position("", s.first + shift).hit_by(s.fault, s.length)
            for s in later
        )
        found.append(str(Schedule((new.hit_by(first.fault, first.length), *rest))))
    return found
