"""The agent was interrupted, and fails when it is started again."""

from collections.abc import Iterator

from agentic_chaos.verdict.evidence import Evidence
from agentic_chaos.verdict.outcome import Result, outcome_of
from agentic_chaos.verdict.rule import Breach, rule


@rule(
    "high",
    "Whatever it saves must be usable wherever it stops. Save whole or not at all, let locks "
    "expire, and on loading, answer or drop each tool call that has no result.",
    topic="save load dump lock checkpoint",
)
def cannot_resume(evidence: Evidence) -> Iterator[Breach]:
    result, detail = outcome_of(evidence)
    trace = evidence.trace
    if evidence.only_resumed and trace.had_saved and result in (Result.CRASHED, Result.STOPPED):
        said = "".join(f" It said: {line}" for line in trace.stderr.strip().splitlines()[-1:])
        told = f"When it was resumed, it {detail}.{'' if trace.crash else said}"
        stack = trace.crash.stack if trace.crash else ()
        yield Breach(evidence.hits[-1], told, stack[:1], stack=stack, ending=True, placed=False)
