"""The agent's code makes very many attempts at one failing call."""

from collections.abc import Iterator

from agentic_chaos.verdict.evidence import Evidence
from agentic_chaos.verdict.rule import Breach, rule

MAX_ATTEMPTS = 10


@rule(
    "medium",
    "Keep one small budget of attempts. Retries on several levels multiply.",
    topic="loop retries attempts",
)
def retry_storm(evidence: Evidence) -> Iterator[Breach]:
    for streak in evidence.streaks:
        # A poll that the service itself turns down is no retry of a fault's.
        attempts = sum(call.spoilt for call in streak[:-1]) + 1
        if attempts > MAX_ATTEMPTS * evidence.times_meant(streak[0]):
            yield Breach(streak[0], f"{streak[0].label} was tried {len(streak)} times in a row.")
