"""The real stdio MCP server, which is started only when something has to be sent to it."""

import asyncio
import json
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Protocol

from agentic_chaos.protocols import mcp


class Pipes(Protocol):
    """A server's process. Each method raises OSError if it fails."""

    async def start(self) -> None: ...

    async def write(self, data: bytes) -> None: ...

    async def read(self) -> bytes:
        """The next bytes of its output, or b"" at the end."""

    async def close_input(self) -> None: ...


class Lines:
    """Splits bytes into lines that keep their endings."""

    def __init__(self) -> None:
        self._unfinished: list[bytes] = []

    def feed(self, data: bytes) -> list[bytes]:
        """The lines that `data` completes. b"" is the end, and gives whatever is left."""
        self._unfinished.append(data)
        if data and b"\n" not in data:
            return []
        *whole, rest = b"".join(self._unfinished).split(b"\n")
        self._unfinished = [rest] if data else []
        return [line + b"\n" for line in whole] + ([rest] if rest and not data else [])


def envelope(line: bytes) -> Any:
    """The JSON value of a line, however badly encoded, or None.

    A batch is one call, and is known by its lowest id, since its answers may come in any order.
    """
    try:
        value = json.loads(line.decode(errors="replace"))
    except (ValueError, RecursionError):
        return None
    if not isinstance(value, list):
        return value
    addressed = [member for member in value if id_of(member) is not None]
    return min(addressed, key=lambda member: str(member["id"]), default=None)


def id_of(message: Any, field: str = "id") -> mcp.RequestId | None:
    found = message.get(field) if isinstance(message, dict) else None
    return found if isinstance(found, str | int) else None


class StdioServer:
    """`unasked` gets each line that answers no `ask`. `ended` is called when no more can come."""

    def __init__(
        self, pipes: Pipes, unasked: Callable[[bytes], None], ended: Callable[[], None]
    ) -> None:
        self._pipes = pipes
        self._unasked = unasked
        self._ended = ended
        self._outbox: asyncio.Queue[tuple[bytes, mcp.RequestId | None]] = asyncio.Queue()
        self._awaited: dict[mcp.RequestId, asyncio.Future[bytes]] = {}
        self._conversation: asyncio.Task[None] | None = None
        self.failure: OSError | None = None
        """Why the server could not be started."""

    @property
    def is_awaited(self) -> bool:
        return not all(answer.done() for answer in self._awaited.values())

    def start(self) -> None:
        self._conversation = self._conversation or asyncio.create_task(self._converse())

    def tell(self, line: bytes) -> None:
        """Send `line`, once the server has some other reason to start."""
        self._outbox.put_nowait((line, None))

    def catch_up(self, line: bytes, request_id: mcp.RequestId) -> None:
        """Like `tell`, for a request that the client has already had an answer to."""
        self._outbox.put_nowait((line, request_id))

    async def ask(self, line: bytes, request_id: mcp.RequestId) -> bytes:
        self.start()
        self.tell(line)
        answer = await self._expect(request_id)
        if not answer:
            raise ConnectionError("The MCP server ended without answering.")
        return answer

    def hang_up(self) -> None:
        """Close the server's input, after all that was sent before."""
        if self._conversation is None:
            self._ended()
        else:
            self.tell(b"")

    def _expect(self, request_id: mcp.RequestId) -> "asyncio.Future[bytes]":
        answer = self._awaited[request_id] = asyncio.get_running_loop().create_future()
        if self._conversation and self._conversation.done():
            answer.set_result(b"")
        return answer

    async def _converse(self) -> None:
        try:
            await self._pipes.start()
        except OSError as error:
            self.failure = error
        else:
            writer = asyncio.create_task(self._write())
            try:
                with suppress(OSError):
                    await self._read()
            finally:
                writer.cancel()
        finally:
            for answer in self._awaited.values():
                if not answer.done():
                    answer.set_result(b"")
            self._ended()

    async def _write(self) -> None:
        with suppress(OSError):
            while (item := await self._outbox.get())[0]:
                line, request_id = item
                answer = None if request_id is None else self._expect(request_id)
                await self._pipes.write(line)
                if answer is not None:
                    await answer
            await self._pipes.close_input()

    async def _read(self) -> None:
        lines, data = Lines(), b"\n"
        while data:
            data = await self._pipes.read()
            for line in lines.feed(data):
                message = envelope(line)
                request_id = id_of(message) if mcp.is_answer(message) else None
                answer = None if request_id is None else self._awaited.pop(request_id, None)
                if answer is None or answer.done():
                    self._unasked(line)
                else:
                    answer.set_result(line)
                    await asyncio.sleep(0)  # so that it reaches the client before the next line
