"""A test suite as a workload: which test made each call, and which calls are the test's own."""

import os
from bisect import bisect_right
from collections.abc import Sequence

from agentic_chaos.process.ending import Ending
from agentic_chaos.protocols.classify import Classifier
from agentic_chaos.recording.file import Entry
from agentic_chaos.verdict.trace import TracedCall

Turns = Sequence[tuple[float, str]]


def with_tests(entries: Sequence[Entry], clean: Ending) -> tuple[Entry, ...]:
    """Unchanged unless pytest ran throughout: an agent may run it as a tool."""
    turns = clean.tests
    if not turns or not all(turns[0][0] <= each.started <= turns[-1][0] for each in entries):
        return tuple(entries)
    names = [turn for turn in turns if turn[1]]
    classify = Classifier().classify

    def with_test(entry: Entry) -> Entry:
        if test := _running_at(entry.started, turns):
            return entry._replace(test=test)
        needing = _running_at(entry.started, names) if classify(entry.request).dialect else ""
        return entry._replace(first_needed_by="" if needing in clean.skipped_tests else needing)

    named = map(with_test, entries)
    return tuple(each for each in named if each.test not in clean.skipped_tests)


def own_calls(test: str, calls: Sequence[TracedCall], turns: Turns) -> set[int]:
    """The indexes of the calls with which a test prepares or checks, before and after its agent."""
    models = [call.index for call in calls if call.role == "model"] or [len(calls), -1]
    files = os.path.basename(test.partition("::")[0]), "conftest.py"
    return {
        call.index
        for call in calls
        if not models[0] <= call.index <= models[-1]
        and (
            os.path.basename(call.origin.rpartition(":")[0]) in files
            or not _running_at(call.started_s, turns)
        )
    }


def _running_at(time: float, turns: Turns) -> str:
    place = bisect_right(turns, time, key=lambda turn: turn[0])
    return turns[place - 1][1] if place else ""
