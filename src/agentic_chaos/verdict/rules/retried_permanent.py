"""The agent's code keeps retrying an error that no retry can mend."""

from collections.abc import Iterator

from agentic_chaos.verdict.evidence import Evidence
from agentic_chaos.verdict.rule import Breach, rule

PERMANENT_ERRORS = ("auth", "forbidden", "quota", "context", "model_not_found")
# An SDK's own three attempts at a quota error are not the agent's doing.
MAX_ATTEMPTS = 3


@rule(
    "low",
    "Read the error first. On one that no retry can mend, stop or fall back.",
    topic="retry retries",
)
def retried_permanent(evidence: Evidence) -> Iterator[Breach]:
    for streak in evidence.streaks:
        futile = [call for call in streak if call.error_kind in PERMANENT_ERRORS]
        if len(futile) > MAX_ATTEMPTS * evidence.times_meant(streak[0]):
            first = futile[0]
            detail = (
                f"{first.label} was tried {len(futile)} times, "
                f"though no retry can mend its {first.error_kind} error."
            )
            yield Breach(first, detail, provoked=first.spoilt)
