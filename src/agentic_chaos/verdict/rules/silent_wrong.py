"""The agent exited 0 without having done its task, and did not say so."""

from collections.abc import Iterator

from agentic_chaos.verdict.advice import advice_on
from agentic_chaos.verdict.evidence import Evidence
from agentic_chaos.verdict.outcome import Result, outcome_of
from agentic_chaos.verdict.rule import Breach, rule
from agentic_chaos.verdict.trouble import Trouble, trouble_of

_FAIL_LOUDLY = (
    "If it keeps failing, exit non-zero, or name the message that says so with --gave-up."
)


@rule("high")
def silent_wrong(evidence: Evidence) -> Iterator[Breach]:
    result, detail = outcome_of(evidence)
    if result in (Result.WRONG_ANSWER, Result.MISSING_WRITE):
        hit = evidence.hits[-1]
        trouble = trouble_of(hit)
        advice = f"{advice_on(hit, trouble)} {_FAIL_LOUDLY}"
        if hit.fault_class == "permanent" and not (hit.damaged or hit.remedy):  # No retry helps.
            advice = f"Let no default or stale value stand for a failed call. {_FAIL_LOUDLY}"
        cause = hit.role, Trouble.FAILED_CALL if trouble is Trouble.FAILED_WRITE else trouble
        told = f"It exited 0, but {detail}."
        yield Breach(hit, told, cause, advice, ending=True, variant=result)
