"""Feeds an answer to `http.client` as if from a socket.

urllib, urllib3 and requests all parse with it, so each words a drop or a timeout in its own way.
"""

import io
from collections.abc import Iterator
from http.client import HTTPResponse, IncompleteRead
from itertools import repeat, takewhile
from socket import getdefaulttimeout
from typing import Any

from agentic_chaos.intercept import framing
from agentic_chaos.intercept.driver import Driver
from agentic_chaos.intercept.port import BlockingPort, Dropped, run_blocking
from agentic_chaos.protocols.http import Head, Request

BLOCK = 65_536


class SocketPort(BlockingPort):
    """A port whose client reads an `http.client.HTTPResponse`."""

    real: HTTPResponse
    status_line: str | None = None

    def took(self, real: HTTPResponse) -> Head:
        self.real = real
        self.status_line = f"HTTP/1.{real.version % 10} {real.status} {real.reason}"
        return Head(real.status, real.getheaders())

    async def read(self) -> bytes:
        data = self.real.read1(BLOCK)
        if not data and self.real.length:
            raise IncompleteRead(b"", self.real.length)
        return data

    def exhausted(self) -> bool:
        return self.real.length == 0

    async def close(self) -> None:
        reusable = self.exhausted() or (self.real.isclosed() and not self.real.length)
        self.real.close()
        if not reusable:
            self.disconnect()

    @staticmethod
    def target_for(request: Request, url: str, target: str) -> str:
        """The request target for a replacement of the request to `url`, which had `target`."""
        return request.url.removeprefix(url.removesuffix(target))

    def disconnect(self) -> None:
        """Close the connection, which has part of a reply still on it."""

    def reply(self, driver: Driver, method: str) -> HTTPResponse:
        """Run the exchange up to its answer, and parse that as `getresponse` would."""
        socket: Any = _Socket(driver, *self._first_bytes(driver))
        response = HTTPResponse(socket, method=method)
        response.begin()
        return response

    def _first_bytes(self, driver: Driver) -> tuple[bytes, bool]:
        try:
            head = run_blocking(driver.answer())
        except Dropped:
            return b"", False
        line = f"HTTP/1.1 {head.status} {framing.reason_for(head.status)}"
        if driver.relaying and self.status_line:
            line, headers = self.status_line, head.headers
        else:
            headers = framing.with_framing(head, driver.whole)
        return framing.head_bytes(line, headers), framing.is_chunked(headers)


class _Reader(io.BufferedReader):
    def flush(self) -> None:
        """A response flushes its reader on closing, even if the collector has closed that first."""


class _Socket(io.RawIOBase):
    def __init__(self, driver: Driver, head: bytes, chunked: bool) -> None:
        self._driver = driver
        self._pending = memoryview(head)
        self._chunked = chunked

    def makefile(self, mode: str) -> io.BufferedReader:
        return _Reader(self, BLOCK)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if not self._pending and not self._driver.done:
            try:
                data = run_blocking(framing.next_bytes(self._driver, self._chunked))
            except (Dropped, IncompleteRead):
                return 0
            self._pending = memoryview(data)
        size = min(len(buffer), len(self._pending))
        buffer[:size] = self._pending[:size]
        self._pending = self._pending[size:]
        return size

    def close(self) -> None:
        super().close()
        run_blocking(self._driver.close())


def url_of(scheme: str, host: str, port: int | None, target: str) -> str:
    if not target.startswith("/"):  # on its way to a forwarding proxy, or `*`
        return target
    host = f"[{host}]" if ":" in host else host
    usual = port in (None, 443 if scheme == "https" else 80)
    return f"{scheme}://{host}{'' if usual else f':{port}'}{target}"


def socket_timeout(setting: object) -> float | None:
    """A timeout as these libraries hold it: seconds, None, or a marker for the socket default."""
    return setting if setting is None or isinstance(setting, int | float) else getdefaulttimeout()


def blocks(body: Any, size: int = BLOCK) -> Iterator[bytes]:
    """The chunks of a body given as a file or an iterable, of bytes or of text."""
    chunks = takewhile(bool, map(body.read, repeat(size))) if hasattr(body, "read") else body
    return (chunk.encode() if isinstance(chunk, str) else chunk for chunk in chunks)
