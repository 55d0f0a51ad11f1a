"""An answer as HTTP/1.1 bytes, for doors whose client reads from a socket or believes it does."""

from collections.abc import Iterable
from http import HTTPStatus

from agentic_chaos.intercept.driver import Driver
from agentic_chaos.protocols.http import Head, Headers

LAST_CHUNK = b"0\r\n\r\n"

_REASONS = {status.value: status.phrase for status in HTTPStatus}


def reason_for(status: int) -> str:
    return _REASONS.get(status, "")


def with_framing(head: Head, whole: bytes | None) -> Headers:
    """The headers of an answer that is not relayed, as a server would complete them."""
    if head.status in (204, 304):
        return head.headers
    if whole is None:
        return [*head.headers, ("transfer-encoding", "chunked")]
    return [*head.headers, ("content-length", str(len(whole)))]


def is_chunked(headers: Headers) -> bool:
    return any(k.lower() == "transfer-encoding" and "chunked" in v.lower() for k, v in headers)


def head_bytes(first_line: str, headers: Headers) -> bytes:
    lines = [first_line, *map(": ".join, headers), "", ""]
    text = "\r\n".join(lines)
    if text.count("\n") + text.count("\r") != 2 * (len(lines) - 1):  # a value holds a line break
        text = "\r\n".join(line.replace("\r", "").replace("\n", " ") for line in lines)
    return text.encode("latin-1", "replace")


def text_headers(raw: Iterable[tuple[bytes, bytes]]) -> Headers:
    """Latin-1 turns any bytes into text, and back again unchanged."""
    return [(name.decode("latin-1"), value.decode("latin-1")) for name, value in raw]


def raw_headers(headers: Headers) -> list[tuple[bytes, bytes]]:
    return [(name.encode("latin-1"), value.encode("latin-1", "replace")) for name, value in headers]


def as_chunk(data: bytes) -> bytes:
    return b"%x\r\n%b\r\n" % (len(data), data) if data else b""


async def next_bytes(driver: Driver, chunked: bool) -> bytes:
    """The next part of the body, framed. Not to be called once the driver is done."""
    data = await driver.read()
    if not chunked:
        return data
    return as_chunk(data) + LAST_CHUNK if driver.done else as_chunk(data)
