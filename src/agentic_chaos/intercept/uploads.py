"""Reading a streamed request body for inspection, while keeping it sendable as it was."""

from collections.abc import AsyncIterable, AsyncIterator, Iterable, Iterator

from agentic_chaos.intercept.driver import Driver, start
from agentic_chaos.intercept.port import Port
from agentic_chaos.protocols.http import Request
from agentic_chaos.protocols.steps import Handler

MAX_BODY = 128 * 1024 * 1024
"""A larger request body is sent on unread."""
OVERSIZED = f"a request body over {MAX_BODY >> 20} MiB"


class Upload:
    """A body's chunks, read ahead up to `MAX_BODY`. Iterating gives them all again."""

    def __init__(self) -> None:
        self._chunks: list[bytes] = []
        self._size = 0
        self._rest: Iterable[bytes] = ()
        self._async_rest: AsyncIterator[bytes] | None = None

    def take(self, chunks: Iterable[bytes]) -> bytes | None:
        """The whole body, or None if it is too large."""
        rest = iter(chunks)
        for chunk in rest:
            if not self._fits(chunk):
                self._rest = rest
                return None
        return b"".join(self._chunks)

    async def atake(self, chunks: AsyncIterable[bytes]) -> bytes | None:
        rest = aiter(chunks)
        while (chunk := await anext(rest, None)) is not None:
            if not self._fits(chunk):
                self._async_rest = rest
                return None
        return b"".join(self._chunks)

    def _fits(self, chunk: bytes) -> bool:
        self._chunks.append(bytes(chunk))  # a producer may reuse its buffer
        self._size += len(chunk)
        return self._size <= MAX_BODY

    def __iter__(self) -> Iterator[bytes]:
        yield from self._chunks
        yield from self._rest

    async def __aiter__(self) -> AsyncIterator[bytes]:
        for chunk in self._chunks:
            yield chunk
        while self._async_rest and (rest := await anext(self._async_rest, None)) is not None:
            yield rest


def too_large(length: str | int | None) -> bool:
    """Whether a declared length, such as a Content-Length header, is past the limit."""
    return str(length).isdecimal() and int(str(length)) > MAX_BODY


def start_unread(handler: Handler, request: Request, port: Port) -> Driver | None:
    """Open an oversized request with an empty body, so that the handler can still forbid it."""
    report_uncovered(handler, OVERSIZED, request.url)
    return start(handler, request, port, editable=False)


def report_uncovered(handler: Handler, what: str, url: str) -> None:
    """Names only the host, because the rest of a URL can hold secrets."""
    from urllib.parse import urlsplit

    handler.report_uncovered(f"{what} to {urlsplit(url).hostname}")
