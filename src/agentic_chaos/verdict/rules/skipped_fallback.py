"""The agent has a fallback, and stopped under a fault that it would have cured."""

from collections.abc import Iterator

from agentic_chaos.verdict.evidence import Evidence
from agentic_chaos.verdict.outcome import Result, outcome_of
from agentic_chaos.verdict.rule import Breach, rule
from agentic_chaos.verdict.trace import Fallback


@rule("low", "Fall back on every error that says that the model or service cannot be used.")
def skipped_fallback(evidence: Evidence) -> Iterator[Breach]:
    hit, fallback = evidence.hits[0], evidence.fallback
    # What the model itself said, or a request that is too long, may go no better elsewhere.
    unavailable = hit.fault_class == "permanent" and hit.error_kind not in (None, "context")
    if not (fallback and unavailable):
        return
    tried = any((call.label, call.host) == fallback[:2] for call in evidence.calls[hit.index :])
    if not tried and outcome_of(evidence).result in (Result.STOPPED, Result.CRASHED):
        detail = f"It stopped without trying {fallback.label}, as it does under {fallback.fault}."
        yield Breach(hit, detail)


def fallback_in(evidence: Evidence) -> Fallback | None:
    """Who else gave the reply that a permanent fault kept from the agent, if anyone did."""
    hit = evidence.hits[0]
    if evidence.fault_class != "permanent" or evidence.baseline is None or hit.fault is None:
        return None
    recorded = {call.index for call in evidence.baseline.calls if call.fingerprint == hit.step}
    substitutes = [c for index, c in evidence.recovery.substitutes.items() if index in recorded]
    for call in evidence.calls[hit.index :]:
        answers = call.heard and (call.step == hit.step or call in substitutes)
        if answers and (call.label, call.host) != (hit.label, hit.host):
            return Fallback(call.label, call.host, hit.fault)
    return None
