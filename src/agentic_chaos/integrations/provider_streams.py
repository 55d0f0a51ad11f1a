"""What a patched client returns for a stream: the SDK's own, with its chunks under a fault."""

from __future__ import annotations

from collections.abc import AsyncIterator, Awaitable, Iterator
from typing import Any

from agentic_chaos.chaos.context import ChaosSession
from agentic_chaos.chaos.faults.exceptions import ChaosFaultError
from agentic_chaos.chaos.faults.names import Faults
from agentic_chaos.chaos.streaming import astream_in, stream_in
from agentic_chaos.integrations.sdk_errors import as_sdk_error


class _StreamWrapper:
    def __init__(self, source: Any, provider: str) -> None:
        self._source = source
        self._provider = provider

    def __getattr__(self, name: str) -> Any:
        if name == "_source":  # Only while being copied.
            raise AttributeError(name)
        return getattr(self._source, name)


class PatchedStream(_StreamWrapper, Iterator[Any]):
    def __init__(self, source: Any, provider: str, session: ChaosSession, faults: Faults) -> None:
        super().__init__(source, provider)
        self._chunks = stream_in(session, source, faults, None, provider)

    def __next__(self) -> Any:
        try:
            return next(self._chunks)
        except ChaosFaultError as error:
            raise as_sdk_error(self._provider, error) from None

    def close(self) -> None:
        self._chunks.close()

    def __enter__(self) -> PatchedStream:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class PatchedAsyncStream(_StreamWrapper, AsyncIterator[Any]):
    def __init__(self, source: Any, provider: str, session: ChaosSession, faults: Faults) -> None:
        super().__init__(source, provider)
        self._chunks = astream_in(session, source, faults, None, provider)

    async def __anext__(self) -> Any:
        try:
            return await anext(self._chunks)
        except ChaosFaultError as error:
            raise as_sdk_error(self._provider, error) from None

    def aclose(self) -> Awaitable[None]:
        return self._chunks.aclose()

    close = aclose

    async def __aenter__(self) -> PatchedAsyncStream:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()
