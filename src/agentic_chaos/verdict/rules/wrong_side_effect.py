"""A write took a value from a damaged reply."""

from collections.abc import Iterator

from agentic_chaos.verdict.evidence import Evidence
from agentic_chaos.verdict.local_writes import Cause
from agentic_chaos.verdict.rule import Breach, rule

_CHECK_THE_SOURCE = "Check a reply's status and shape before you take a value from it for a write."


@rule(
    "high",
    "Parse tool arguments strictly and check them against the schema. Repair nothing and fill in "
    "no default. Run no tool from a reply that was cut short; ask the model again.",
)
def wrong_side_effect(evidence: Evidence) -> Iterator[Breach]:
    for call in evidence.calls:
        if call.taint and call.taint.certain:
            source, _, values = call.taint
            did = "tried" if call.fate else "sent"
            hit = evidence.calls[source]
            origin = f"taken from the damaged reply to call {hit.number}"
            advice = _CHECK_THE_SOURCE if hit.role == "tool" else hit.remedy
            yield Breach(call, f"It {did} {call.label} with {values}, {origin}.", hit.role, advice)
    if (wrong := evidence.wrong_state) and wrong.cause is Cause.DAMAGE:
        asking = evidence.calls[wrong.effect.asked_by]
        did = f"It ran {wrong.effect.label} as the damaged reply to call {asking.number} asked"
        told, tool = f"{did}, so {wrong.difference}.", wrong.effect.origin
        yield Breach(asking, told, tool, stack=(tool,), placed=False)
