"""One request and its reply on an upstream connection.

aiohttp connects and parses. Its `ClientSession` is left out: it adds headers, sends some
requests again after a drop, and would take a third of the proxy's time.
"""

from collections.abc import AsyncIterable
from time import monotonic
from typing import Any

from aiohttp import StreamReader
from aiohttp.connector import Connection

from agentic_chaos.intercept.framing import LAST_CHUNK, as_chunk, head_bytes, text_headers
from agentic_chaos.protocols.http import Headers, header, with_header

MAX_HEADER = 65_536
BUFFER = 1 << 18
# Under the 5 s after which many servers hang up: a request that races that would be lost.
_IDLE_SECONDS = 4


class IdleConnections:
    def __init__(self) -> None:
        self._waiting: list[tuple[float, Connection]] = []

    def put(self, connection: Connection) -> None:
        self._waiting.append((monotonic() + _IDLE_SECONDS, connection))

    def take(self) -> Connection | None:
        while self._waiting:
            expires, connection = self._waiting.pop()
            if monotonic() < expires and _is_clean(connection.protocol):
                return connection
            connection.close()
        return None

    def close(self) -> None:
        while self._waiting:
            self._waiting.pop()[1].close()


def _is_clean(protocol: Any) -> bool:
    """Open, and with no part of a request or a reply still on it."""
    return bool(
        protocol.is_connected()
        and not protocol.should_close
        and not protocol.transport.get_write_buffer_size()
    )


class UpstreamReply:
    status: int
    reason: str
    headers: Headers
    content: StreamReader

    def __init__(self, connection: Connection, idle: IdleConnections) -> None:
        self._connection = connection
        self._idle = idle
        self.protocol: Any = connection.protocol

    async def fetch(
        self,
        method: str,
        target: str,
        headers: Headers,
        body: bytes | AsyncIterable[bytes],
        silence_limit: float | None,
    ) -> "UpstreamReply":
        protocol = self.protocol
        try:
            protocol.set_response_params(
                skip_payload=method == "HEAD",
                read_until_eof=True,
                auto_decompress=False,
                read_timeout=silence_limit,
                read_bufsize=BUFFER,
                max_line_size=MAX_HEADER,
                max_field_size=MAX_HEADER,
            )
            line = f"{method} {target} HTTP/1.1"
            if isinstance(body, bytes):
                self._write(head_bytes(line, _with_length(method, headers, body)) + body)
            else:
                await self._stream(line, headers, body)
            protocol.start_timeout()
            message, self.content = await protocol.read()
            while message.code < 200 and message.code != 101:
                message, self.content = await protocol.read()
        except BaseException:
            self._discard()
            raise
        self.status, self.reason = message.code, message.reason
        self.headers = text_headers(message.raw_headers)
        return self

    def release(self) -> None:
        if _is_clean(self.protocol):
            self._idle.put(self._connection)
        else:
            self._discard()

    def _discard(self) -> None:
        transport = self.protocol.transport
        if transport is not None and transport.get_write_buffer_size():
            transport.abort()  # closing would wait for a server that may never read the rest
        self._connection.close()

    async def _stream(self, line: str, headers: Headers, body: AsyncIterable[bytes]) -> None:
        chunked = header(headers, "content-length") is None
        self._write(head_bytes(line, headers + [("Transfer-Encoding", "chunked")] * chunked))
        async for data in body:
            self._write(as_chunk(data) if chunked else data)
            await self.protocol._drain_helper()
        if chunked:
            self._write(LAST_CHUNK)

    def _write(self, data: bytes) -> None:
        if not self.protocol.is_connected():
            raise ConnectionResetError("The upstream closed the connection.")
        self.protocol.transport.write(data)


def _with_length(method: str, headers: Headers, body: bytes) -> Headers:
    length = str(len(body))
    declared = header(headers, "content-length")
    if declared == length or not (declared or body or method in ("POST", "PUT", "PATCH")):
        return headers
    return with_header(headers, "content-length", length)
