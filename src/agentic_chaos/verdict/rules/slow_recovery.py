"""The agent gets over a fault, but far too late."""

from collections.abc import Iterator

from agentic_chaos.verdict.evidence import Evidence
from agentic_chaos.verdict.rule import Breach, rule


@rule(
    "low",
    "Shorten the client's timeout and its backoff. Most SDKs wait 600 s by default.",
    harmless=True,
    topic="timeout deadline sleep",
)
def slow_recovery(evidence: Evidence) -> Iterator[Breach]:
    trace = evidence.trace
    if evidence.was_left:
        return
    longest = max(evidence.hits, key=lambda hit: hit.ended_s - hit.started_s)
    remedy = longest.remedy and longest.fault, longest.remedy
    late = trace.seconds - evidence.baseline.seconds if evidence.baseline else 0.0
    if longest.outwaited and longest.has_timeout:
        yield Breach(longest, f"{longest.label} has a timeout beyond the deadline.", *remedy)
    elif trace.cut_off == "overdue":
        yield Breach(longest, f"It was still at work after {trace.seconds:,.0f} s.", *remedy)
    elif late > evidence.deadline and not (trace.cut_off or trace.obstacle):
        yield Breach(longest, f"It ended {late:,.0f} s later than the clean run.", *remedy)
