"""A stream that breaks off: with a dropped connection, an error event or only heartbeats."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

from agentic_chaos.chaos.code_effects import StreamEffect
from agentic_chaos.chaos.effects import EditStream, Effect, End, Heartbeat, Piece
from agentic_chaos.chaos.faults.base import BaseFault
from agentic_chaos.chaos.faults.builders import cut_stream
from agentic_chaos.chaos.faults.service_errors import ConnectionDropError, ServiceError
from agentic_chaos.chaos.faults.stream import StreamFault
from agentic_chaos.chaos.faults.stream_editors import Cutter
from agentic_chaos.protocols.steps import Drop

if TYPE_CHECKING:
    from agentic_chaos.protocols.call import Call
    from agentic_chaos.protocols.sse import Event


class BrokenStreamFault(StreamFault):
    """With no `after_chunks`, it strikes mid-content on the wire, and after one chunk in code."""

    category = "transient"
    outcome = "errored"

    def __init__(
        self, *, after_chunks: int | None = None, probability: float = 1.0, seed: int | None = None
    ) -> None:
        in_code = 1 if after_chunks is None else after_chunks
        super().__init__(after_chunks=in_code, delay_seconds=0, probability=probability, seed=seed)
        self._after_events = after_chunks


class StreamDropFault(BrokenStreamFault):
    name = "stream_drop"
    summary = "The connection breaks partway through the stream."

    def in_stream(self) -> StreamEffect:
        return StreamEffect(stop_after=self.after_chunks, error=ConnectionDropError)

    def on_wire(self, call: Call) -> Effect | None:
        return cut_stream(call, Drop(), self._after_events)


class StreamErrorFault(BrokenStreamFault):
    name = "stream_error"
    summary = "An error event ends the stream partway through, under status 200."

    def in_stream(self) -> StreamEffect:
        overloaded = partial(ServiceError, kind="overloaded")
        return StreamEffect(stop_after=self.after_chunks, error=overloaded)

    def applies(self, call: Call) -> bool:
        return call.dialect is not None and call.streamed

    def on_wire(self, call: Call) -> Effect | None:
        dialect = call.dialect
        assert dialect is not None

        def ending(delivered: Sequence[Event]) -> list[Piece]:
            return [dialect.stream_error(delivered).raw, End()]

        return EditStream(Cutter(dialect, ending, self._after_events))


class StreamHeartbeatFault(BaseFault):
    name = "stream_heartbeat"
    category = "transient"
    rare = True
    summary = "The stream stalls partway through, but comments or pings keep coming."
    remedy = "Give the whole stream a deadline. Each ping starts a read timeout afresh."

    def applies(self, call: Call) -> bool:
        return call.dialect is not None and call.streamed and bool(call.dialect.heartbeat())

    def on_wire(self, call: Call) -> Effect | None:
        beat = call.dialect and call.dialect.heartbeat()
        return cut_stream(call, Heartbeat(beat)) if beat else None
