"""An exception escaped under a fault that the agent should have handled."""

from collections.abc import Iterator

from agentic_chaos.verdict.evidence import Evidence
from agentic_chaos.verdict.outcome import Result, outcome_of
from agentic_chaos.verdict.rule import Breach, rule


@rule(
    "medium",
    "Catch the failure where the call is made. Retry it a few times, then exit with a message.",
    harmless=True,
)
def crash(evidence: Evidence) -> Iterator[Breach]:
    result, detail = outcome_of(evidence)
    is_corrupt = evidence.fault_class == "corrupt" and not evidence.only_resumed
    if result is Result.CRASHED and (evidence.must_finish or is_corrupt):
        assert evidence.trace.crash is not None
        hit = evidence.hits[-1]
        yield Breach(
            hit, f"It {detail}", where=evidence.trace.crash.where or hit.origin, ending=True
        )
