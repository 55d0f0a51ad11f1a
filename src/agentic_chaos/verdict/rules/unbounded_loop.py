"""The agent goes on calling its model without end."""

from collections.abc import Iterator

from agentic_chaos.verdict.evidence import Evidence
from agentic_chaos.verdict.rule import Breach, rule


@rule("high", "Cap the turns and attempts, and exit non-zero at the cap.", topic="loop")
def unbounded_loop(evidence: Evidence) -> Iterator[Breach]:
    if evidence.trace.cut_off == "model_loop":
        models = [call for call in evidence.calls if call.role == "model"]
        detail = f"It was still going after {len(models):,} model calls."
        # Of a loop's several calls, any may be the one at which it was cut off.
        call = min(reversed(models[len(models) // 2 :]), key=lambda each: each.stack)
        yield Breach(call, detail, evidence.hits[-1].looped)
