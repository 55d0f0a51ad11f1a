"""The agent waits with no timeout, or never ends."""

from collections.abc import Iterator

from agentic_chaos.verdict.evidence import Evidence
from agentic_chaos.verdict.rule import Breach, rule

_NEVER_ENDED = {
    "tool_loop": "It went on calling tools without end.",
    "silent": "It went quiet and never ended.",
    "spinning": "It kept the processor busy and never ended.",
    "flooded": "It printed more than the limit of 16 MiB, and had not ended.",
}
_TIME_IT = "Give the call a timeout that also covers reading the reply, and handle its expiry."


@rule(
    "high",
    "Give every loop a bound and every wait a timeout, and exit non-zero when one is reached.",
    harmless=True,
    topic="timeout deadline",
)
def hang(evidence: Evidence) -> Iterator[Breach]:
    for call in evidence.calls:
        if call.outwaited and not call.has_timeout:
            detail = f"It waits for {call.label} with no timeout."
            # Only a door inside the client knows its timeout, and none knows its deadline.
            if call.kept_alive or not call.origin:
                waited = call.ended_s - call.started_s
                detail = f"It was still waiting for {call.label} after {waited:,.0f} s."
            yield Breach(call, detail, call.kept_alive, call.remedy or _TIME_IT)
    cut_off = evidence.trace.cut_off
    if cut_off in _NEVER_ENDED and not evidence.trace.obstacle:
        yield Breach(evidence.hits[-1], _NEVER_ENDED[cut_off], cut_off)
