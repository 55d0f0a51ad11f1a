"""The grid of call by fault: which trial stands in each cell, and which cells were not tried."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby

from agentic_chaos.chaos.faults.registry import FAULT_REGISTRY
from agentic_chaos.chaos.schedule import Position, Schedule, Strike
from agentic_chaos.export.overview import Overview
from agentic_chaos.export.schema import Row
from agentic_chaos.protocols.json_data import Json
from agentic_chaos.support.text import counted

Column = tuple[str, int]
"""A fault, and how many calls in a row it hits."""

_CLASSES = (
    "harmless",
    "transient",
    "corrupt",
    "permanent",
    "burst",
    "interruption",
    "semantic",
    "other",
)
_SHORTEST_GAP = 3


@dataclass
class _Line:
    """A call of the clean run, or one that a first fault led to."""

    test: str
    site: str
    call: Row
    after: tuple[Strike, ...] = ()
    place: Position = Position("", 0)  # noqa: RUF009 (a tuple)
    """Orders the calls that follow the same first fault."""
    cells: dict[Column, int] = field(default_factory=dict)
    """The number of each trial."""
    faults: set[str] | None = None
    """Those that apply to it. None where that is not known."""


def grid_of(overview: Overview, schedules: Sequence[Schedule]) -> Json:
    """`schedules` are those of the overview's trials."""
    lines = _lines(overview, schedules)
    if overview.exhausted or any(call.faults for call in overview.calls):
        _note_what_applies([line for line in lines if not line.after])
    tried = {column for line in lines for column in line.cells}
    left_out = {fault for call in overview.calls for fault in call.faults}
    left_out -= {fault for fault, _ in tried}
    columns = sorted(tried | {(fault, 1) for fault in left_out}, key=_column_order)
    return {
        "rows": list(_rows(lines, columns)),
        "columns": [
            {
                "name": fault if length == 1 else f"{fault} ×{length}",  # noqa: RUF001
                "group": _class_of((fault, length)),
                "summary": fault_summary(fault),
            }
            for fault, length in columns
        ],
    }


def fault_summary(fault: str) -> str:
    return FAULT_REGISTRY[fault].summary if fault in FAULT_REGISTRY else ""


def _lines(overview: Overview, schedules: Sequence[Schedule]) -> list[_Line]:
    lines: dict[tuple[str, tuple[Strike, ...], str], _Line] = {}
    for call in overview.calls:
        test, _, site = (call.site or str(call.index)).rpartition("/")
        lines[test, (), site] = _Line(test, site if call.index is None else str(call.index), call)
    tests = {test: place for place, test in enumerate(dict.fromkeys(key[0] for key in lines))}
    for number, (trial, (strikes, test)) in enumerate(zip(overview.trials, schedules, strict=True)):
        after, last = strikes[:-1], strikes[-1]
        place = Position(last.anchor, last.first)
        key = test, after, str(place)
        if key not in lines:
            hits = [row for row in trial.timeline if row.fault == last.fault]
            lines[key] = _Line(test, key[2], hits[-1] if hits else Row(), after, place)
        lines[key].cells[last.fault, last.length] = number
    return sorted(lines.values(), key=lambda at: (tests.get(at.test, 0), at.after, at.place))


def _note_what_applies(lines: Sequence[_Line]) -> None:
    """A fault that applies to one of several alike calls applies to them all."""
    shared: dict[tuple[str, int], set[str]] = {}
    for line in lines:
        alike = line.call.alike
        line.faults = set() if alike is None else shared.setdefault((line.test, alike), set())
        line.faults.update(line.call.faults, (fault for fault, _ in line.cells))


def _rows(lines: Sequence[_Line], columns: Sequence[Column]) -> Iterator[Json]:
    """Calls in a row that have no trial make one gap."""
    for (test, is_empty), group in groupby(lines, lambda line: (line.test, not line.cells)):
        run = list(group)
        if is_empty and len(run) >= _SHORTEST_GAP:
            writes = sum(line.call.write for line in run)
            size = counted(len(run), "call") + (f", with {counted(writes, 'write')}" * bool(writes))
            gap = f"Not tried: {run[0].site} to {run[-1].site} ({size})"
            yield {"test": test, "gap": gap, "cells": []}
            continue
        for line in run:
            yield {
                "test": test,
                "after": str(Schedule(line.after)),
                "site": line.site,
                "label": line.call.label,
                "write": line.call.write,
                "cells": [_cell(line, column) for column in columns],
            }


def _cell(line: _Line, column: Column) -> int | None:
    """A trial's number; -1 if it was not tried; None if the fault does not apply."""
    applies = line.faults is None or column[0] in line.faults
    return line.cells.get(column, -1 if applies else None)


def _class_of(column: Column) -> str:
    fault, length = column
    if length > 1:
        return "burst"
    category = FAULT_REGISTRY[fault].category if fault in FAULT_REGISTRY else ""
    return category if category in _CLASSES else "other"


def _column_order(column: Column) -> tuple[int, Column]:
    return _CLASSES.index(_class_of(column)), column
