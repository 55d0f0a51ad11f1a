"""The agent goes on calling its model without end."""

from collections.abc import Iterator

from agentic_chaos.verdict.evidence import Evidence
from agentic_chaos.verdict.rule import Breach, rule


@rule("high", "Cap the turns and attempts, and exit non-zero at the cap.")
def unbounded_loop(evidence: Evidence) -> Iterator[Breach]:
    if evidence.trace.cut_off == "model_loop":
        count = sum(call.role == "model" for call in evidence.calls)
        detail = f"It was still going after {count:,} model calls."
        yield Breach(evidence.calls[-1], detail, evidence.hits[-1].looped)
