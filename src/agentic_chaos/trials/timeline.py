"""A run's calls as redacted rows, for summaries and reports."""

from typing import Any

from agentic_chaos.chaos.attempt import Attempt
from agentic_chaos.export.schema import Row, TrialSymptom
from agentic_chaos.process.ending import Ending
from agentic_chaos.support.redact import Redactor
from agentic_chaos.trials.runner import Finished
from agentic_chaos.trials.transcript import Messages, Transcriber
from agentic_chaos.verdict.judge import Symptom
from agentic_chaos.verdict.retries import predecessors

# A report keeps this much of each trial: calls from its first fault on, and the end of its output.
MAX_TIMELINE_ROWS = 24
MAX_OUTPUT_CHARACTERS = 600
_ROWS_BEFORE_A_REAL_FAULT = 12
_BREAKS = {
    "timeout": "timed out",
    "dropped": "dropped",
    "error": "connection failed",
    "unreachable": "unreachable",
}


def rows(finished: Finished, shown: slice = slice(None), *, replayed: bool = False) -> list[Row]:
    redact, calls = finished.session.redactor.text, finished.trace.calls
    retried = predecessors(calls)
    timeline = []
    for attempt, call in zip(finished.attempts[shown], calls[shown], strict=True):
        live = replayed and call.source == "service" and (attempt.sent or attempt.stand_in)
        row = Row(
            index=call.number,
            kind=call.role,
            label=redact(call.label),
            write=call.write,
            start=round(call.started_s, 3),
            end=round(call.ended_s, 3),
            got="no reply" if call.fate and not call.http_status else _got(attempt),
            errored=attempt.errored,
            damaged=call.damaged,
            fault=call.fault,
            retry_of=retried[call.index].number if call.index in retried else None,
            note=call.fate or ("live" if live else None),
            life=call.life + 1 if call.life else None,
        )
        timeline.append(row)
    return timeline


def story_of(
    finished: Finished,
    symptoms: list[Symptom],
    transcriber: Transcriber,
    *,
    whole: bool = False,
    replayed: bool = False,
) -> tuple[dict[str, Any], Messages]:
    """The fields of a trial's `Story`, and the messages that its timeline names."""
    trace, redactor = finished.trace, finished.session.redactor
    hit = next((call.index for call in trace.calls if call.fault), 0)
    # A replay's earlier calls are the clean run's.
    first = 0 if whole else hit if replayed else max(0, hit - _ROWS_BEFORE_A_REAL_FAULT)
    shown = slice(first, None if whole else hit + MAX_TIMELINE_ROWS)
    timeline = rows(finished, shown, replayed=replayed)
    show = redactor.text if whole else lambda text: end_of(text, redactor)
    story = {
        "findings": [TrialSymptom(**each._asdict()) for each in symptoms],
        "seconds": round(trace.seconds, 3),
        "ending": ending_of(finished.ending),
        "stdout": show(trace.stdout),
        "stderr": show(trace.stderr),
        "timeline": timeline,
        "calls": len(trace.calls),
        "skipped": first,
    }
    return story, transcriber.add_to(timeline, finished.attempts, first)


def end_of(output: str, redactor: Redactor) -> str:
    """Redacting comes first, and takes in more, since a secret that is cut would be missed."""
    return redactor.text(output[-100 * MAX_OUTPUT_CHARACTERS :])[-MAX_OUTPUT_CHARACTERS:]


def ending_of(ending: Ending) -> str:
    if ending.stopped:
        return "was cut off"
    return "crashed" if ending.crash else f"exited {ending.exit_code}"


def _got(attempt: Attempt) -> str:
    status, reply = attempt.status, attempt.delivered
    if attempt.fault and attempt.fault.category == "interruption" and attempt.withheld:
        return "cancelled" if attempt.fault.name == "cancel" else "killed"
    if attempt.outwaited:
        broke = "still waiting"
    elif attempt.broke == "closed" and (status is None or attempt.outcome == "errored"):
        broke = "gave up waiting" if status is None else ""
    else:
        broke = _BREAKS.get(attempt.broke or "", "damaged" if attempt.damaged else "")
    summary = attempt.call.protocol.summary(reply) if reply else ""
    return ", ".join(filter(None, (summary, broke))) or "no reply"
