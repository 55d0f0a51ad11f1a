"""A run's calls as redacted rows, for summaries and reports."""

import json
from collections.abc import Callable

from agentic_chaos.chaos.attempt import Attempt, read_reply
from agentic_chaos.export.schema import Row
from agentic_chaos.process.ending import Ending
from agentic_chaos.protocols.http import Response
from agentic_chaos.protocols.json_data import loads
from agentic_chaos.trials.runner import Finished
from agentic_chaos.verdict.retries import predecessors

MAX_PAYLOAD_CHARACTERS = 1500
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
        if attempt.fault and attempt.replacement:
            row.before, row.after = _edit(attempt, redact)
        timeline.append(row)
    return timeline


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


def _edit(attempt: Attempt, redact: Callable[[str], str]) -> tuple[str, str]:
    """The reply before and after the fault, from just above where they part."""
    before, after = (redact(_payload(attempt, r)) for r in (attempt.served, attempt.replacement))
    if before == after:
        return "", ""
    pairs = enumerate(zip(before, after, strict=False))
    parting = next((n for n, (one, other) in pairs if one != other), min(len(before), len(after)))
    start = max(0, parting - MAX_PAYLOAD_CHARACTERS // 3)
    window = slice(start, start + MAX_PAYLOAD_CHARACTERS)
    return before[window], after[window]


def _payload(attempt: Attempt, response: Response | None) -> str:
    if response is None:
        return ""
    if reply := read_reply(attempt.call, response):
        lines = [reply.text] if reply.text else []
        lines += [f"call {call.name}({call.arguments})" for call in reply.tool_calls]
        lines.append(f"stop reason: {reply.stop or 'none'}")
        return "\n".join([*lines, f"usage: {'given' if reply.usage else 'none'}"])
    if (value := loads(response.body)) is None:
        return response.body.decode(errors="replace")
    return json.dumps(value, indent=1, ensure_ascii=False)
