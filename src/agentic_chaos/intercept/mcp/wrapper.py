"""This process as a stdio MCP server: its own stdin and stdout, bridged to the real server's."""

import asyncio
import os
import signal
import sys
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from agentic_chaos.intercept.mcp.bridge import Bridge
from agentic_chaos.intercept.mcp.command import server_environment
from agentic_chaos.protocols.steps import Handler
from agentic_chaos.support.errors import UsageError

_CHUNK_BYTES = 1 << 16
# Shorter than the 2 s that the official clients give this process.
_GRACE_SECONDS = 1.0


def serve(handler: Handler, name: str, command: Sequence[str], *, eager: bool) -> int:
    """Runs until either end leaves, and returns the exit code to pass on.

    Unless `eager`, the server starts with the first request that the handler lets through.
    """
    return asyncio.run(_serve(handler, name, _Server(command), eager))


class _Server:
    def __init__(self, command: Sequence[str]) -> None:
        self.command = command
        self.process: Any = None

    async def start(self) -> None:
        pipe, environment = asyncio.subprocess.PIPE, server_environment(os.environ)
        self.process = await asyncio.create_subprocess_exec(
            *self.command, stdin=pipe, stdout=pipe, env=environment
        )

    async def write(self, data: bytes) -> None:
        self.process.stdin.write(data)
        await self.process.stdin.drain()

    async def read(self) -> bytes:
        return bytes(await self.process.stdout.read(_CHUNK_BYTES))

    async def close_input(self) -> None:
        self.process.stdin.close()

    async def stop(self) -> int:
        """Asks ever more firmly, as the protocol tells clients to."""
        if self.process is None:
            return 0
        for ask in (self.process.stdin.close, self.process.terminate, self.process.kill):
            with suppress(ProcessLookupError, asyncio.TimeoutError):
                ask()
                await asyncio.wait_for(self.process.wait(), _GRACE_SECONDS)
                break
        code = int(self.process.returncode or 0)
        return 128 - code if code < 0 else code


async def _serve(handler: Handler, name: str, server: _Server, eager: bool) -> int:
    loop = asyncio.get_running_loop()
    over = asyncio.Event()

    def output(data: bytes) -> None:
        try:
            sys.stdout.buffer.write(data)
            sys.stdout.buffer.flush()
        except OSError:
            data = b""
        if not data:
            _close_stdout()
            over.set()

    def interrupt() -> None:
        bridge.feed(b"")
        over.set()

    bridge = Bridge(name, lambda: handler, server, output)
    for number in (signal.SIGINT, signal.SIGTERM):
        with suppress(NotImplementedError):
            loop.add_signal_handler(number, interrupt)
    if eager:
        bridge.upstream.start()
    threading.Thread(target=_read_stdin, args=(loop, bridge.feed), daemon=True).start()
    await over.wait()
    code = await server.stop()
    if failure := bridge.upstream.failure:
        raise UsageError(f"Cannot start {server.command[0]}: {failure.strerror}.")
    return code or int(bridge.dropped)


def _read_stdin(loop: asyncio.AbstractEventLoop, feed: Callable[[bytes], None]) -> None:
    """In a thread, because an event loop cannot watch a file, or any pipe on Windows."""
    with suppress(RuntimeError):  # the loop has closed
        with suppress(OSError):
            while data := os.read(0, _CHUNK_BYTES):
                loop.call_soon_threadsafe(feed, data)
        loop.call_soon_threadsafe(feed, b"")


def _close_stdout() -> None:
    """The client sees the end at once, and Python still has somewhere to flush to."""
    with open(os.devnull, "wb") as nowhere:
        os.dup2(nowhere.fileno(), 1)
