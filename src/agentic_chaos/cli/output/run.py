"""What `run` says when the agent has ended: each call, what hit it, and what came next."""

import shlex
from collections.abc import Sequence
from itertools import zip_longest

from agentic_chaos.cli.output.finding import print_finding
from agentic_chaos.cli.output.terminal import say, table
from agentic_chaos.export.schema import Row
from agentic_chaos.support.text import counted, excerpt
from agentic_chaos.trials.explanation import as_finding
from agentic_chaos.trials.real_run import RunResult
from agentic_chaos.trials.timeline import ending_of, rows
from agentic_chaos.verdict.judge import Symptom

# Past this many calls, only those that a fault touched are listed.
_MAX_ROWS = 40


def print_summary(result: RunResult) -> None:
    finished = result.finished
    calls, planned = rows(finished), finished.session.planned_events
    fired = counted(len(result.schedule.strikes), "fault")
    say(f"\nagentic-chaos: {counted(len(calls), 'call')}, {fired}", err=True)
    print_timeline(calls, ending_of(finished.ending), err=True)
    for event in planned[:_MAX_ROWS]:
        label = finished.session.redactor.text(event["step_name"])
        say(f"  would inject {event['fault_type']} into {label}", err=True)
    for remark in result.remarks:
        say(remark, err=True)
    print_symptoms(result.symptoms)


def how_to_repeat(schedule: str, seed: int, profile: str | None) -> str:
    if profile is None:
        return f"Repeat it with: --at {schedule}"
    # `--at` would build the faults with their defaults, not as the profile has them.
    return f"Repeat it with: --profile {shlex.quote(profile)} --seed {seed} (it hit {schedule})"


def print_symptoms(symptoms: Sequence[Symptom]) -> None:
    for symptom in symptoms:
        print_finding(as_finding(symptom), err=True)
    if symptoms:
        say(err=True)


def print_timeline(calls: Sequence[Row], ending: str, *, err: bool) -> None:
    retries = {row.retry_of: row for row in calls if row.retry_of is not None}
    lines = []
    for row, following in zip_longest(calls, calls[1:]):
        then = ""
        if following and following.life != row.life:
            then = "ended, and was resumed"
        elif row.index is not None and (retry := retries.get(row.index)):
            then = f"retried after {max(0, retry.start - row.end):.1f} s"
        elif row is calls[-1]:
            then = ending
        elif row.fault:
            then = "went on"
        took = f"{row.end - row.start:.1f} s"
        got = row.got + (f" ({row.note})" if row.note else "")
        if then or row.note or len(calls) <= _MAX_ROWS:
            label = excerpt(row.label, 48)
            lines.append(
                ("-" if row.index is None else row.index, label, row.fault or "-", got, took, then)
            )
    if lines:
        table([("#", "call", "fault", "got", "took", "then the agent"), *lines], err=err)
