"""A test suite as a workload: which test made each call, and which calls are the test's own."""

import os
from bisect import bisect_right
from collections.abc import Sequence

from agentic_chaos.process.ending import Ending
from agentic_chaos.recording.file import Entry
from agentic_chaos.verdict.trace import TracedCall


def with_tests(entries: Sequence[Entry], clean: Ending) -> tuple[Entry, ...]:
    """Unchanged unless pytest ran throughout: an agent may run it as a tool."""
    turns = clean.tests
    if not turns or not all(turns[0][0] <= each.started <= turns[-1][0] for each in entries):
        return tuple(entries)
    times = [time for time, _ in turns]
    named = [e._replace(test=turns[bisect_right(times, e.started) - 1][1]) for e in entries]
    return tuple(each for each in named if each.test not in clean.skipped_tests)


def own_calls(test: str, calls: Sequence[TracedCall]) -> set[int]:
    """The indexes of the calls with which a test prepares or checks, before and after its agent."""
    models = [call.index for call in calls if call.role == "model"] or [len(calls), -1]
    files = os.path.basename(test.partition("::")[0]), "conftest.py"
    return {
        call.index
        for call in calls
        if not models[0] <= call.index <= models[-1]
        and os.path.basename(call.origin.rpartition(":")[0]) in files
    }
