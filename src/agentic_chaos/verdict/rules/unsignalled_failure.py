"""The agent tells people that a write failed, and tells programs that all went well."""

from collections.abc import Iterator

from agentic_chaos.verdict.evidence import Evidence
from agentic_chaos.verdict.outcome import Result, outcome_of
from agentic_chaos.verdict.rule import Breach, rule


@rule(
    "low",
    "Exit non-zero when the task is not done, so that scripts and schedulers can tell.",
    topic="exit",
)
def unsignalled_failure(evidence: Evidence) -> Iterator[Breach]:
    stopped = outcome_of(evidence).result is Result.STOPPED and not evidence.must_finish
    stopped = stopped and not (evidence.was_left or evidence.only_resumed)
    signalled = evidence.trace.exit_code or evidence.answered_with_error
    is_command = not (evidence.trace.check and evidence.trace.check.is_test)
    if stopped and is_command and not signalled and (write := evidence.missing_write):
        detail = f"It never made the write {write.label}. It said so, but exited 0."
        yield Breach(evidence.hits[-1], detail, ending=True, placed=False)
