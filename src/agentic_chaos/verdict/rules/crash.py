"""An exception escaped under a fault that the agent should have handled."""

from collections.abc import Iterator

from agentic_chaos.verdict.advice import advice_on
from agentic_chaos.verdict.evidence import Evidence
from agentic_chaos.verdict.outcome import Result, outcome_of
from agentic_chaos.verdict.rule import Breach, rule
from agentic_chaos.verdict.trouble import Trouble, trouble_of


@rule("medium", harmless=True)
def crash(evidence: Evidence) -> Iterator[Breach]:
    result, detail = outcome_of(evidence)
    is_corrupt = evidence.fault_class == "corrupt" and not evidence.only_resumed
    if result is Result.CRASHED and (evidence.must_finish or is_corrupt):
        hit, error = evidence.hits[-1], evidence.trace.crash
        assert error is not None
        # One bad reply trips whichever line reads it first, and a framework's errors all come out
        # of one line. So the cause is what befell the call, and not where the exception was seen.
        trouble = trouble_of(hit)
        if "arguments" in hit.changed and not hit.broke and error.stack[:1] != hit.stack[:1]:
            trouble = Trouble.BAD_ARGUMENTS  # They reached its own code, cut short or not.
        yield Breach(
            hit,
            f"It {detail}",
            trouble,
            advice_on(hit, trouble),
            error.stack,
            ending=True,
            variant=(error.type, error.stack[:1]),
        )
