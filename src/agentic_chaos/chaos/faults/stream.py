"""A stream that ends early, hangs or crawls."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, ClassVar

from agentic_chaos.chaos.code_effects import StreamEffect
from agentic_chaos.chaos.effects import EditStream, Effect, End
from agentic_chaos.chaos.faults.base import BaseFault, FaultOutcome
from agentic_chaos.chaos.faults.builders import HARMLESS_SECONDS, cut_stream
from agentic_chaos.chaos.faults.exceptions import StreamHangError
from agentic_chaos.chaos.faults.stream_editors import Slower
from agentic_chaos.protocols.steps import Stall
from agentic_chaos.support import checks

if TYPE_CHECKING:
    from agentic_chaos.models import Outcome
    from agentic_chaos.protocols.call import Call


class _Default(int):
    """Marks a count that the user did not give. On the wire, the fault then picks the place."""


_AT_START, _AFTER_ONE = _Default(0), _Default(1)


class StreamFault(BaseFault):
    """A fault for `chaos_stream`, `chaos_astream` and streamed model replies."""

    outcome: ClassVar[Outcome] = "delayed"

    def __init__(
        self,
        *,
        after_chunks: int = _AT_START,
        delay_seconds: float = 1.0,
        probability: float = 1.0,
        seed: int | None = None,
    ) -> None:
        super().__init__(probability, seed)
        self.after_chunks = int(checks.count("after_chunks", after_chunks))
        self.delay_seconds = checks.amount("delay_seconds", delay_seconds)
        self._after_events = None if isinstance(after_chunks, _Default) else after_chunks

    def in_stream(self) -> StreamEffect:
        return StreamEffect()

    def event_at(self, delivered: int) -> tuple[Outcome, str, dict[str, Any]]:
        detail = {
            "chunks_delivered": delivered,
            "delay_seconds": self.delay_seconds,
            "after_chunks": self.after_chunks,
        }
        return self.outcome, f"{self.summary} Chunks delivered: {delivered}.", detail

    def applies(self, call: Call) -> bool:
        return call.kind == "model" and call.streamed

    def trigger(self, call: Callable[..., Any], **_: Any) -> FaultOutcome:
        raise self.misplaced()

    def misplaced(self) -> TypeError:
        advice = "Use it with chaos_stream or chaos_astream."
        return TypeError(f"{self.name} is a stream fault. {advice}")


class StreamCutFault(StreamFault):
    name = "stream_cut"
    category = "corrupt"
    outcome = "degraded"
    summary = "The stream ends cleanly before the reply is complete."

    def __init__(
        self, after_chunks: int = _AFTER_ONE, *, probability: float = 1.0, seed: int | None = None
    ) -> None:
        super().__init__(
            after_chunks=after_chunks, delay_seconds=0.0, probability=probability, seed=seed
        )

    def in_stream(self) -> StreamEffect:
        return StreamEffect(stop_after=self.after_chunks)

    def on_wire(self, call: Call) -> Effect | None:
        return cut_stream(call, End(), self._after_events)


class StreamHangFault(StreamFault):
    name = "stream_hang"
    category = "transient"
    outcome = "errored"
    summary = "The stream hangs partway through."

    def in_stream(self) -> StreamEffect:
        return StreamEffect(
            stop_after=self.after_chunks, seconds=self.delay_seconds, error=StreamHangError
        )

    def on_wire(self, call: Call) -> Effect | None:
        return cut_stream(call, Stall(), self._after_events)


class SlowTTFTFault(StreamFault):
    name = "slow_ttft"
    category = "harmless"
    summary = "The first chunk is late."

    def in_stream(self) -> StreamEffect:
        return StreamEffect(held=range(1), seconds=self.delay_seconds)

    def on_wire(self, call: Call) -> Effect | None:
        budget = min(self.delay_seconds, HARMLESS_SECONDS)
        return EditStream(Slower(self.delay_seconds, skip=0, budget=budget))


class SlowChunksFault(StreamFault):
    name = "slow_chunks"
    category = "harmless"
    summary = "Every chunk after the first is late."

    def in_stream(self) -> StreamEffect:
        return StreamEffect(held=range(1, sys.maxsize), seconds=self.delay_seconds)

    def on_wire(self, call: Call) -> Effect | None:
        return EditStream(Slower(self.delay_seconds, skip=1, budget=HARMLESS_SECONDS))
