"""The agent sends a history that its provider rejects."""

from collections.abc import Iterator

from agentic_chaos.verdict.evidence import Evidence
from agentic_chaos.verdict.rule import Breach, rule


@rule(
    "high",
    "Answer every tool call exactly once, with an error if it cannot run, or drop the whole "
    "turn from the history.",
)
def invalid_history(evidence: Evidence) -> Iterator[Breach]:
    first_hit = evidence.hits[0].index if evidence.hits else len(evidence.calls)
    unfaulted = evidence.baseline.calls if evidence.baseline else evidence.calls[: first_hit + 1]
    habitual = any(call.history_error for call in unfaulted)
    for call in evidence.calls:
        if call.history_error:
            detail = f"Call {call.number} sent a history that is rejected: {call.history_error}"
            yield Breach(call, detail, provoked=not habitual)
