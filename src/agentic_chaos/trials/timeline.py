"""A run's calls as plain, redacted rows, for summaries and reports."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from agentic_chaos.chaos.attempt import Attempt, Facts, read_reply
from agentic_chaos.process.ending import Ending
from agentic_chaos.protocols.http import Response
from agentic_chaos.support.redact import Redactor

Row = dict[str, Any]

MAX_PAYLOAD_CHARACTERS = 1500
_BREAKS = {
    "timeout": "timed out",
    "dropped": "dropped",
    "error": "connection failed",
    "unreachable": "unreachable",
}


def rows(
    attempts: Sequence[Attempt],
    facts: Sequence[Facts],
    notes: Mapping[int, str],
    redactor: Redactor,
) -> list[Row]:
    failed_before: dict[str, int | None] = {}
    timeline = []
    for attempt, fact in zip(attempts, facts, strict=True):
        row = {
            "index": attempt.index,
            "kind": fact.role,
            "label": redactor.text(fact.label),
            "write": fact.write,
            "start": round(fact.started_s, 3),
            "end": round(fact.ended_s, 3),
            "got": "no reply" if attempt.index in notes and not attempt.status else _got(attempt),
            "fault": fact.fault,
            "retry_of": failed_before.get(fact.fingerprint),
            "note": notes.get(attempt.index),
        }
        if attempt.fault and attempt.replacement:
            row |= _edit(attempt, redactor)
        timeline.append({name: value for name, value in row.items() if value is not None})
        failed_before[fact.fingerprint] = attempt.index if fact.failed else None
    return timeline


def ending_of(ending: Ending) -> str:
    if ending.stopped:
        return "was cut off"
    return "crashed" if ending.crash else f"exited {ending.exit_code}"


def _got(attempt: Attempt) -> str:
    status = attempt.status
    if attempt.outwaited:
        broke = "still waiting"
    elif attempt.broke == "closed" and (status is None or attempt.outcome == "errored"):
        broke = "gave up waiting" if status is None else ""
    else:
        broke = _BREAKS.get(attempt.broke or "", "damaged" if attempt.damaged else "")
    reply = attempt.delivered
    return (
        ", ".join(filter(None, (reply and attempt.call.protocol.summary(reply), broke)))
        or "no reply"
    )


def _edit(attempt: Attempt, redactor: Redactor) -> Row:
    """The reply before and after the fault, from just above where they part."""
    before, after = (
        redactor.text(_payload(attempt, response))
        for response in (attempt.served, attempt.replacement)
    )
    if before == after:
        return {}
    pairs = enumerate(zip(before, after, strict=False))
    parting = next((n for n, (one, other) in pairs if one != other), min(len(before), len(after)))
    start = max(0, parting - MAX_PAYLOAD_CHARACTERS // 3)
    window = slice(start, start + MAX_PAYLOAD_CHARACTERS)
    return {"before": before[window], "after": after[window]}


def _payload(attempt: Attempt, response: Response | None) -> str:
    if response is None:
        return ""
    if reply := read_reply(attempt.call, response):
        lines = [reply.text] if reply.text else []
        lines += [f"call {call.name}({call.arguments})" for call in reply.tool_calls]
        lines.append(f"stop reason: {reply.stop or 'none'}")
        return "\n".join([*lines, f"usage: {'given' if reply.usage else 'none'}"])
    text = response.body.decode(errors="replace")
    try:
        return json.dumps(json.loads(text), indent=1, ensure_ascii=False)
    except (ValueError, RecursionError):
        return text
