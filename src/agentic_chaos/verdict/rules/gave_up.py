"""The agent stopped on purpose, under a fault that passes by itself."""

from collections.abc import Iterator

from agentic_chaos.verdict.evidence import Evidence
from agentic_chaos.verdict.outcome import Result, outcome_of
from agentic_chaos.verdict.rule import Breach, rule


@rule("medium", "This failure passes by itself. Retry a few times, with backoff.", harmless=True)
def gave_up(evidence: Evidence) -> Iterator[Breach]:
    result, detail = outcome_of(evidence)
    if result is Result.STOPPED and evidence.must_finish:
        hit = evidence.hits[-1]
        way_on = "it could have gone on" if hit.remedy else "a retry would do"
        yield Breach(hit, f"It {detail}, where {way_on}.", hit.remedy, ending=True)
