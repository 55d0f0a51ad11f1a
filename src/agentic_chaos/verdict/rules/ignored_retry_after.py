"""The agent's code tries again sooner than it was told to."""

from collections.abc import Iterator
from itertools import pairwise

from agentic_chaos.verdict.evidence import Evidence
from agentic_chaos.verdict.rule import Breach, rule
from agentic_chaos.verdict.rules.retried_permanent import MAX_ATTEMPTS

# Timers may fire a little early.
_LEEWAY = 0.05
_LONGEST_HEEDED_SECONDS = 60


@rule(
    "low",
    "Wait as long as the Retry-After header says, or give up if that is too long.",
    topic="sleep wait pause delay after",
)
def ignored_retry_after(evidence: Evidence) -> Iterator[Breach]:
    pairs = ((streak, *pair) for streak in evidence.streaks for pair in pairwise(streak))
    for streak, told, again in pairs:
        if not told.retry_after:
            continue
        allowed = told.started_s + told.retry_after * (1 - _LEEWAY)
        alike = (call for call in evidence.calls if call.fingerprint == told.fingerprint)
        # The same request may be due anyway, from another thread.
        early = sum(call.started_s < allowed for call in alike) > evidence.times_meant(told)
        if early and again.started_s < allowed:
            detail = (
                f"{again.label} was tried again after {again.started_s - told.started_s:.1f} s, "
                f"though Retry-After said {told.retry_after:g} s."
            )
            # SDKs take a very long wait for a mistake, and make their few attempts anyway.
            by_the_sdk = len(streak) <= MAX_ATTEMPTS and told.retry_after > _LONGEST_HEEDED_SECONDS
            excused = by_the_sdk and told.fault_class == "permanent"
            yield Breach(again, detail, provoked=told.spoilt and not excused)
