"""The agent exited 0 without having done its task, and did not say so."""

from collections.abc import Iterator

from agentic_chaos.verdict.evidence import Evidence
from agentic_chaos.verdict.outcome import Result, outcome_of
from agentic_chaos.verdict.rule import Breach, rule

_FAIL_LOUDLY = (
    "Discard what a failed call delivered, and try it again. When a tool or the model keeps "
    "failing, exit non-zero, or name the message that says so with --gave-up."
)


@rule(
    "high",
    "Accept a reply only if it has content and a normal stop reason. Otherwise ask again, and "
    "exit non-zero when the task cannot be finished.",
)
def silent_wrong(evidence: Evidence) -> Iterator[Breach]:
    result, detail = outcome_of(evidence)
    if result in (Result.WRONG_ANSWER, Result.MISSING_WRITE):
        hit = evidence.hits[-1]
        plausible = hit.role == "model" and hit.damaged and not (hit.broke or hit.looped)
        advice = "" if plausible else _FAIL_LOUDLY
        yield Breach(hit, f"It exited 0, but {detail}.", (result, plausible), advice, ending=True)
