"""Joins a client's connection to the upstream's, byte for byte, after a WebSocket handshake."""

import asyncio
from typing import Any

_MAX_BUFFERED = 1 << 20


async def tunnel(client: Any, upstream: Any) -> None:
    """Given the two aiohttp protocols. Returns when either side has closed."""
    ended = asyncio.Event()
    pipes = _Pipe(client, upstream, ended), _Pipe(upstream, client, ended)
    client.set_parser(pipes[0])
    upstream.set_parser(pipes[1], None)
    if upstream.transport is not None:
        await ended.wait()


class _Pipe:
    """Takes the place of a protocol's parser, and writes what it is fed to the other protocol."""

    _draining: "asyncio.Task[None] | None" = None

    def __init__(self, source: Any, sink: Any, ended: asyncio.Event) -> None:
        self._source = source
        self._sink = sink
        self._ended = ended

    def feed_data(self, data: bytes) -> tuple[bool, bytes]:
        transport = self._sink.transport
        if transport is not None and not transport.is_closing():
            transport.write(data)
            if transport.get_write_buffer_size() > _MAX_BUFFERED and self._source.transport:
                self._source.transport.pause_reading()
                self._draining = asyncio.create_task(self._resume_when_drained())
        return False, b""

    def feed_eof(self) -> None:
        self._ended.set()

    async def _resume_when_drained(self) -> None:
        try:
            await self._sink._drain_helper()
        except ConnectionError:
            self._ended.set()
        if self._source.transport is not None:
            self._source.transport.resume_reading()
