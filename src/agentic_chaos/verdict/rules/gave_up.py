"""The agent stopped on purpose, under a fault that passes by itself."""

from collections.abc import Iterator

from agentic_chaos.verdict.advice import advice_on
from agentic_chaos.verdict.evidence import Evidence
from agentic_chaos.verdict.outcome import Result, outcome_of
from agentic_chaos.verdict.rule import Breach, rule
from agentic_chaos.verdict.trouble import Trouble, trouble_of


@rule("medium", harmless=True)
def gave_up(evidence: Evidence) -> Iterator[Breach]:
    result, detail = outcome_of(evidence)
    if result is Result.STOPPED and evidence.must_finish:
        hit = evidence.hits[-1]
        trouble = trouble_of(hit)
        way_on = "a retry would do" if trouble is Trouble.FAILED_CALL else "it could have gone on"
        yield Breach(
            hit, f"It {detail}, where {way_on}.", trouble, advice_on(hit, trouble), ending=True
        )
