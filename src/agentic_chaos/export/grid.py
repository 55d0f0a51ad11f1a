"""The data that the page's script draws: the grid of call by fault, and each trial's timeline."""

from collections.abc import Mapping, Sequence
from difflib import SequenceMatcher
from os.path import commonprefix

from agentic_chaos.chaos.faults.registry import FAULT_REGISTRY
from agentic_chaos.chaos.schedule import Position, Schedule
from agentic_chaos.export.overview import Overview
from agentic_chaos.export.schema import Message, Row, Trial
from agentic_chaos.protocols.json_data import Json
from agentic_chaos.verdict.judge import SEVERITIES
from agentic_chaos.verdict.rule import Severity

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


def page_data(overview: Overview) -> Json:
    """Trials repeat each other, so what they share is stored once, in `shared`."""
    pack = _Packer(overview.messages)
    severities = {finding.kind: finding.severity for finding in overview.findings}
    return {
        "calls": [pack.row(row) for row in overview.calls],
        "tests": [row.site.rpartition("/")[0] for row in overview.calls],
        "stdout": overview.clean_stdout,
        "replay": overview.replay,
        "trials": [pack.trial(trial, _mark(trial, severities)) for trial in overview.trials],
        **_grid(overview),
        "shared": pack.shared,
    }


def _mark(trial: Trial, severities: Mapping[str, Severity]) -> str:
    """Its outcome, or for a failure, its worst severity."""
    if trial.outcome != "failed":
        return trial.outcome
    found = (each.severity or severities.get(each.kind, "high") for each in trial.findings)
    return min(found, key=SEVERITIES.index, default="high")


def fault_summary(fault: str) -> str:
    return FAULT_REGISTRY[fault].summary if fault in FAULT_REGISTRY else ""


def _grid(overview: Overview) -> Json:
    """A row for each call of the clean run, then one for each call that a first fault led to."""
    rows: dict[tuple[str, str, str], Json] = {}
    for call in overview.calls:
        test, _, site = (call.site or str(call.index)).rpartition("/")
        shown = site if call.index is None else str(call.index)
        rows[test, "", site] = _heading(test, "", shown, call)
    tests = {test: place for place, test in enumerate(dict.fromkeys(key[0] for key in rows))}
    placed = []
    for number, trial in enumerate(overview.trials):
        (*earlier, last), test = Schedule.parse(trial.schedule)
        key = test, ",".join(map(str, earlier)), str(Position(last.anchor, last.first))
        if key not in rows:
            hits = [row for row in trial.timeline if row.fault == last.fault]
            rows[key] = _heading(*key, hits[-1] if hits else Row(index=0))
        placed.append((rows[key], (last.fault, last.length), number))
    columns = sorted({column for _, column, _ in placed}, key=_column_order)
    places = {column: place for place, column in enumerate(columns)}
    for row, column, number in placed:
        row["cells"][places[column]] = number
    return {
        "rows": sorted(rows.values(), key=lambda row: (tests.get(row["test"], 0), row["after"])),
        "columns": [
            {
                "name": fault if length == 1 else f"{fault} ×{length}",  # noqa: RUF001
                "group": _class_of((fault, length)),
                "summary": fault_summary(fault),
            }
            for fault, length in columns
        ],
    }


def _heading(test: str, after: str, site: str, call: Row) -> Json:
    return {
        "test": test,
        "after": after,
        "site": site,
        "label": call.label,
        "write": call.write,
        "cells": {},
    }


def _class_of(column: Column) -> str:
    fault, length = column
    if length > 1:
        return "burst"
    category = FAULT_REGISTRY[fault].category if fault in FAULT_REGISTRY else ""
    return category if category in _CLASSES else "other"


def _column_order(column: Column) -> tuple[int, Column]:
    return _CLASSES.index(_class_of(column)), column


class _Packer:
    def __init__(self, messages: Mapping[str, Message]) -> None:
        self._messages = messages
        self.shared: list[object] = []
        self._places: dict[object, int] = {}

    def trial(self, trial: Trial, mark: str) -> list[object]:
        """report.js unpacks these lists."""
        findings = tuple((symptom.kind, symptom.detail) for symptom in trial.findings)
        story = self._share((trial.reason, trial.ending, findings))
        output = self._share((trial.stdout, trial.stderr))
        timeline = [self.row(row) for row in trial.timeline]
        # Results of 0.7 do not say what they skipped, and number every call.
        first = trial.timeline[0].index if trial.timeline else 0
        skipped = first if trial.skipped is None else trial.skipped
        return [trial.schedule, mark, trial.seconds, trial.calls, story, output, timeline, skipped]

    def row(self, row: Row) -> list[object]:
        spoiled = row.errored or row.damaged
        call = self._share(
            (row.label, row.url, row.write, row.got, spoiled, row.fault, row.note, row.life)
        )
        start, end = round(row.start, 3), round(row.end, 3)
        packed: list[object] = [row.index, start, end, call, row.retry_of]
        before, after = row.before, row.after
        if row.fault and (row.intended or row.errored):
            before, after = self._text(row.intended), self._text(row.answered)
        if before or after:
            edit = "edit", before, after
            if edit not in self._places:
                self._places[edit] = len(self.shared)
                self.shared.append(diff(before, after))
            packed.append(self._places[edit])
        return packed

    def _text(self, ids: Sequence[str]) -> str:
        said = (self._messages[each] for each in ids if each in self._messages)
        return "\n".join(f"call {m.name}({m.text})" if m.role == "call" else m.text for m in said)

    def _share(self, value: object) -> int:
        place = self._places.setdefault(value, len(self.shared))
        if place == len(self.shared):
            self.shared.append(value)
        return place


def diff(before: str, after: str) -> list[Sequence[str]]:
    """Each line as its sign and its text, which is in three parts if only the middle changed."""
    old, new = (text.split("\n") if text else [] for text in (before, after))
    lines: list[Sequence[str]] = []
    for change, old_from, old_to, new_from, new_to in SequenceMatcher(None, old, new).get_opcodes():
        removed, added = old[old_from:old_to], new[new_from:new_to]
        if change == "equal":
            lines += [(" ", line) for line in removed]
        elif len(removed) == len(added):
            lines += [("-", *_parts(*pair)) for pair in zip(removed, added, strict=True)]
            lines += [("+", *_parts(*pair)) for pair in zip(added, removed, strict=True)]
        else:
            lines += [("-", line) for line in removed] + [("+", line) for line in added]
    return lines


def _parts(line: str, other: str) -> tuple[str, str, str]:
    start = _alike(line, other)
    end = len(line) - _alike(line[start:][::-1], other[start:][::-1])
    return line[:start], line[start:end], line[end:]


def _alike(one: str, other: str) -> int:
    return len(commonprefix([one, other]))  # noqa: RUF071 (these are not paths)
