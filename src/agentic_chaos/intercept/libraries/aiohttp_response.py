"""A real `aiohttp.ClientResponse` whose body comes from a driver. Gemini's SDK takes no other."""

from types import SimpleNamespace
from typing import Any

import aiohttp
from multidict import CIMultiDict, CIMultiDictProxy

from agentic_chaos.intercept import orphans
from agentic_chaos.intercept.driver import Driver
from agentic_chaos.intercept.framing import raw_headers, reason_for, with_framing
from agentic_chaos.protocols.encoding import Decoder
from agentic_chaos.protocols.http import Head

_TAKES_STREAM_WRITER = "stream_writer" in aiohttp.ClientResponse.__init__.__code__.co_varnames


async def response_for(
    request: Any, driver: Driver, head: Head, real: Any, decoder: Decoder | None, buffer_size: int
) -> Any:
    """The response to the `ClientRequest`. `real` is the real response, if there is one."""
    source = real if driver.relaying else _invented(head, driver.whole)
    message = SimpleNamespace(
        code=head.status,
        version=source.version,
        reason=source.reason,
        headers=source.headers,
        raw_headers=source.raw_headers,
    )
    connection: Any = _Connection(driver, real)
    content = _Content(connection, buffer_size, timer=request._timer, loop=request.loop)
    content.driver, content.decoder = driver, decoder
    connection.arrival = message, content
    response = request.response_class(
        request.method,
        request.original_url,
        writer=None,
        continue100=None,
        timer=request._timer,
        request_info=request.request_info,
        traces=request._traces,
        loop=request.loop,
        session=request._session,
        **({"stream_writer": SimpleNamespace(output_size=0)} if _TAKES_STREAM_WRITER else {}),
    )
    return await response.start(connection)


def _invented(head: Head, whole: bytes | None) -> Any:
    headers = with_framing(head, whole)
    return SimpleNamespace(
        version=aiohttp.HttpVersion11,
        reason=reason_for(head.status),
        headers=CIMultiDictProxy(CIMultiDict(headers)),
        raw_headers=tuple(raw_headers(headers)),
    )


class _Content(aiohttp.StreamReader):
    """Reads from the driver in the client's own task, whenever the client would have waited."""

    driver: Driver
    decoder: Decoder | None

    async def pull(self) -> None:
        try:
            data = await self.driver.read()
        except Exception as error:
            self.set_exception(error)
            self._protocol.release()  # type: ignore[attr-defined]
            raise
        if (closed := self.exception()) is not None:
            raise closed
        self.feed_data(self.decoder.feed(data) if self.decoder else data)
        if self.driver.done:
            self.feed_eof()

    async def _wait(self, func_name: str) -> None:
        await self.pull()


class _Connection:
    """As much of a connection, and of its protocol, as a response uses."""

    upgraded = False
    closed = False
    _reading_paused = False
    arrival: Any = None

    def __init__(self, driver: Driver, real: Any) -> None:
        self._driver = driver
        self._real = real
        self._callbacks: list[Any] = []

    @property
    def protocol(self) -> "_Connection":
        return self

    @property
    def transport(self) -> Any:
        return self._real and self._real.connection and self._real.connection.transport

    async def read(self) -> Any:
        arrival, self.arrival = self.arrival, None
        return arrival

    def add_callback(self, callback: Any) -> None:
        self._callbacks.append(callback)

    def release(self) -> None:
        self.closed = True
        orphans.end(self._driver)
        if self._real is not None:
            self._real.close()
        while self._callbacks:
            self._callbacks.pop()()

    close = release

    def pause_reading(self) -> None:
        """Nothing is read until the client asks."""

    def resume_reading(self, resume_parser: bool = True) -> None:
        """Reading is never paused, so there is nothing to resume."""
