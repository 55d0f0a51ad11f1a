"""The door in the official MCP client's stdio transport, versions 1 and 2.

The client is given a substitute for its server's process, with a bridge behind it. Everything above
the pipes, from parsing to shutdown, remains the client's own.
"""

import asyncio
import os
import shutil
from collections.abc import Awaitable, Callable
from functools import partial
from types import ModuleType
from typing import Any

import anyio
from anyio.abc import ByteReceiveStream, ByteSendStream, Process

from agentic_chaos.intercept.door import Door, Method
from agentic_chaos.intercept.mcp.bridge import Bridge
from agentic_chaos.intercept.mcp.command import ServerNames, server_environment


def install(module: ModuleType, door: Door) -> None:
    names = ServerNames()

    def wrap(create: Method) -> Method:
        async def create_process(
            command: str, args: list[str], env: dict[str, str] | None = None, **options: Any
        ) -> Any:
            handler, folder = door.handler, options.get("cwd")
            inherited = os.environ if env is None else env
            program = os.path.join(folder or "", command) if os.path.dirname(command) else command
            # A missing program must fail here and now, in the client's own way.
            if handler is None or not shutil.which(program, path=inherited.get("PATH")):
                return await create(command, args, env, **options)
            name = names.of([command, *args], folder, env)
            if asyncio._get_running_loop() is None:
                handler.report_uncovered(f"stdio://{name}, whose client runs on Trio")
                return await create(command, args, env, **options)
            spawn = partial(create, command, args, server_environment(inherited), **options)
            return _LazyProcess(name, door, spawn)

        return create_process

    door.patch(module, "_create_platform_compatible_process", wrap)


class _RealServer:
    def __init__(self, spawn: Callable[[], Awaitable[Any]]) -> None:
        self.process: Any = None
        self._spawn = spawn

    async def start(self) -> None:
        self.process = await self._spawn()

    async def write(self, data: bytes) -> None:
        try:
            await self.process.stdin.send(data)
        except (anyio.BrokenResourceError, anyio.ClosedResourceError) as error:
            raise BrokenPipeError from error

    async def read(self) -> bytes:
        try:
            return bytes(await self.process.stdout.receive())
        except (anyio.EndOfStream, anyio.BrokenResourceError, anyio.ClosedResourceError):
            return b""

    async def close_input(self) -> None:
        await self.process.stdin.aclose()


class _Input(ByteSendStream):
    def __init__(self, bridge: Bridge) -> None:
        self._bridge = bridge

    async def send(self, item: bytes) -> None:
        if not self._bridge.connected:
            raise anyio.BrokenResourceError
        self._bridge.feed(item)

    async def aclose(self) -> None:
        self._bridge.feed(b"")


class _Output(ByteReceiveStream):
    def __init__(self) -> None:
        self.lines: asyncio.Queue[bytes] = asyncio.Queue()

    async def receive(self, max_bytes: int = 65536) -> bytes:
        if line := await self.lines.get():
            return line
        self.lines.put_nowait(b"")
        raise anyio.EndOfStream

    async def aclose(self) -> None:
        self.lines.put_nowait(b"")


class _LazyProcess(Process):
    """Looks like a running server, though the real one may never be started."""

    def __init__(self, name: str, door: Door, spawn: Callable[[], Awaitable[Any]]) -> None:
        self._real = _RealServer(spawn)
        self._output = _Output()
        self._bridge = Bridge(name, lambda: door.handler, self._real, self._output.lines.put_nowait)

    @property
    def stdin(self) -> _Input:
        return _Input(self._bridge)

    @property
    def stdout(self) -> _Output:
        return self._output

    @property
    def stderr(self) -> None:
        return None

    @property
    def pid(self) -> int:
        return int(self._started().pid)

    @property
    def returncode(self) -> int | None:
        if self._real.process is not None:
            return self._real.process.returncode  # type: ignore[no-any-return]
        return 0 if self._bridge.finished.is_set() else None

    @property
    def _process(self) -> Any:
        """Where the client looks for the transport that it must close."""
        return getattr(self._real.process, "_process", None)

    async def wait(self) -> int:
        if self._real.process is None:
            await self._bridge.finished.wait()
        return 0 if self._real.process is None else int(await self._real.process.wait())

    async def aclose(self) -> None:
        self._bridge.feed(b"")
        if self._real.process is not None:
            await self._real.process.aclose()

    def terminate(self) -> None:
        self._started().terminate()

    def kill(self) -> None:
        self._started().kill()

    def send_signal(self, signal: Any) -> None:
        self._started().send_signal(signal)

    def _started(self) -> Any:
        if self._real.process is None:
            raise ProcessLookupError
        return self._real.process
