"""The door around a Python iterator."""

from __future__ import annotations

import time
from collections.abc import AsyncGenerator, AsyncIterable, Awaitable, Generator, Iterable
from contextlib import suppress
from typing import Any, TypeVar

from agentic_chaos.chaos.code_effects import StreamEffect
from agentic_chaos.chaos.context import ChaosSession, serving_session
from agentic_chaos.chaos.faults.exceptions import StreamHangError as StreamHangError
from agentic_chaos.chaos.faults.names import Faults
from agentic_chaos.chaos.faults.stream import SlowChunksFault as SlowChunksFault
from agentic_chaos.chaos.faults.stream import SlowTTFTFault as SlowTTFTFault
from agentic_chaos.chaos.faults.stream import StreamCutFault as StreamCutFault
from agentic_chaos.chaos.faults.stream import StreamFault as StreamFault
from agentic_chaos.chaos.faults.stream import StreamHangFault as StreamHangFault
from agentic_chaos.chaos.hits import HitRecord

T = TypeVar("T")

_NO_EFFECT = StreamEffect()


def chaos_stream(
    source: Iterable[T],
    *,
    faults: Faults | None = None,
    step_id: str | None = None,
    step_name: str | None = None,
) -> Generator[T, None, None]:
    """Yield `source` under the stream fault of the session that is active at the first read.

    The source is closed when the stream ends, fails or is closed.
    """
    return stream_in(None, source, faults, step_id, step_name)


def chaos_astream(
    source: AsyncIterable[T],
    *,
    faults: Faults | None = None,
    step_id: str | None = None,
    step_name: str | None = None,
) -> AsyncGenerator[T, None]:
    """`chaos_stream` for an async source. Delays can be cancelled."""
    return astream_in(None, source, faults, step_id, step_name)


def stream_in(
    session: ChaosSession | None,
    source: Iterable[T],
    faults: Faults | None,
    step_id: str | None,
    step_name: str | None,
) -> Generator[T, None, None]:
    def chunks() -> Generator[Any, None, None]:
        try:
            yield None
            if (serving := session or serving_session()) is None:
                # Not `yield from`, which would close the source a second time.
                for chunk in source:
                    yield chunk
                return
            with _Delivery(serving, faults, step_id, step_name) as delivery:
                safety, delivered = serving.safety, 0
                held, stop_after, _, _ = delivery.effect
                for chunk in source if stop_after != 0 or delivery.previewed(0) else ():
                    if safety.alert:
                        safety.check()
                    if held and delivered in held:
                        time.sleep(delivery.strike(delivered))
                        safety.check()
                    yield chunk
                    delivered += 1
                    if safety.alert:
                        safety.check()
                    if delivered == stop_after and not delivery.previewed(delivered):
                        break
                if delivered == stop_after and not serving.dry_run:
                    time.sleep(delivery.strike(delivered))
                    delivery.stop()
        finally:
            if close := getattr(source, "close", None):
                close()

    stream = chunks()
    next(stream)  # Enters the `try`, so that closing an unread stream closes its source.
    return stream


def astream_in(
    session: ChaosSession | None,
    source: AsyncIterable[T],
    faults: Faults | None,
    step_id: str | None,
    step_name: str | None,
) -> AsyncGenerator[T, None]:
    async def chunks() -> AsyncGenerator[Any, None]:
        try:
            yield None
            if (serving := session or serving_session()) is None:
                async for chunk in source:
                    yield chunk
                return
            with _Delivery(serving, faults, step_id, step_name) as delivery:
                safety, delivered = serving.safety, 0
                held, stop_after, _, _ = delivery.effect
                if stop_after != 0 or delivery.previewed(0):
                    async for chunk in source:
                        if safety.alert:
                            safety.check()
                        if held and delivered in held:
                            await _sleep(delivery.strike(delivered))
                            safety.check()
                        yield chunk
                        delivered += 1
                        if safety.alert:
                            safety.check()
                        if delivered == stop_after and not delivery.previewed(delivered):
                            break
                if delivered == stop_after and not serving.dry_run:
                    await _sleep(delivery.strike(delivered))
                    delivery.stop()
        finally:
            close = getattr(source, "aclose", None) or getattr(source, "close", None)
            if close and isinstance(closing := close(), Awaitable):
                await closing

    stream = chunks()
    with suppress(StopIteration):
        stream.asend(None).send(None)  # As in `stream_in`; it reaches the yield without waiting.
    return stream


class _Delivery:
    """One started stream: its record, its fault, and every decision that needs no waiting."""

    def __init__(
        self,
        session: ChaosSession,
        faults: Faults | None,
        step_id: str | None,
        step_name: str | None,
    ) -> None:
        candidates = session.selector.candidates(faults, "stream")
        self._session = session
        self._record = session.begin("stream", step_id, step_name)
        self._struck = False
        self._hit: HitRecord | None = None
        self.effect = _NO_EFFECT
        chosen = candidates and session.selector.choose(candidates, self._record, (), ((), {}))
        if chosen and isinstance(chosen[0], StreamFault):
            self._fault = chosen[0]
            self.effect = self._fault.in_stream()

    def __enter__(self) -> _Delivery:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        failure = None if kind is None or kind is GeneratorExit else kind.__name__
        abandoned = kind is not None and not issubclass(kind, Exception)
        self._session.finish(self._record, failure, abandoned=abandoned)

    def previewed(self, delivered: int) -> bool:
        """In a dry run, note the fault that is due here, and say that the stream goes on."""
        if self._session.dry_run:
            self.strike(delivered)
        return self._session.dry_run

    def strike(self, delivered: int) -> float:
        """Record the stream's one event. Returns the seconds to wait."""
        session, fault = self._session, self._fault
        if not self._struck:
            self._struck = True
            if session.dry_run:
                session.plan_hit(self._record, fault.name)
            else:
                session.admit_injection(self._record)
                self._hit = session.record_hit(self._record, fault.name, *fault.event_at(delivered))
        return 0.0 if session.dry_run else self.effect.seconds

    def stop(self) -> None:
        self._session.safety.check()
        if self.effect.error and self._hit:
            raise self.effect.error(self._hit.message, self._hit)


async def _sleep(seconds: float) -> None:
    if seconds:
        import asyncio

        await asyncio.sleep(seconds)
