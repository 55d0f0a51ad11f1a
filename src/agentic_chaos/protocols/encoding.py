"""Content-Encoding, done and undone, within a limit on what a small body may swell to."""

import sys
import zlib
from collections.abc import Callable
from functools import cache, lru_cache, partial
from importlib import import_module
from typing import Any

from agentic_chaos.protocols.http import Headers, Request, Response, header, is_signed, with_header

# Five times a 50 MB image request.
MAX_DECODED_BYTES = 256 << 20

# The module that decodes each coding. An agent's own environment may lack the last two.
_MODULES = {
    "gzip": "zlib",
    "x-gzip": "zlib",
    "deflate": "zlib",
    "br": "brotli",
    "zstd": "compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd",
}


class Undecodable(ValueError):
    """The coding is unknown, the bytes are damaged, or they decode to more than the limit."""


class Decoder:
    """Decodes one body as it arrives. The limit holds for each chunk, as streams may be endless."""

    def __init__(self, headers: Headers) -> None:
        self._codings = _codings(headers)[::-1]
        self._stages: list[Callable[[bytes], bytes]] = []

    def feed(self, chunk: bytes) -> bytes:
        """Raises Undecodable."""
        self._stages = self._stages or [_stage(coding) for coding in self._codings]
        for stage in self._stages:
            try:
                chunk = stage(chunk)
            except Exception as error:  # Each library has an error class of its own.
                raise Undecodable(str(error)) from error
            if len(chunk) > MAX_DECODED_BYTES:
                raise Undecodable("The decoded body is over the limit.")
        return chunk


def decode(body: bytes, headers: Headers) -> bytes | None:
    """None if `body` is undecodable or over the limit. A body cut short gives what it holds."""
    try:
        decoded = Decoder(headers).feed(body) if header(headers, "content-encoding") else body
    except Undecodable:
        return None
    return decoded if len(decoded) <= MAX_DECODED_BYTES else None


def encode(response: Response, coding: str) -> Response:
    """`response` as a service would send it in `coding`, or unchanged if we cannot do that."""
    if coding not in _MODULES or not response.body or not _decodable(coding):
        return response
    headers = [*response.headers, ("Content-Encoding", coding)]
    return Response(response.status, headers, _compress(response.body, coding))


@lru_cache(32)  # Every trial gets the same replies.
def _compress(body: bytes, coding: str) -> bytes:
    if coding.endswith("gzip"):
        return bytes(import_module("gzip").compress(body, 1, mtime=0))
    return bytes(_module(coding).compress(body, **({"quality": 1} if coding == "br" else {})))


def decodable_only(request: Request) -> Request:
    """`request`, offering only codings that we can undo. The same object if it already does."""
    accepted = header(request.headers, "accept-encoding") or ""
    offers = [offer.strip() for offer in accepted.split(",")]
    kept = [offer for offer in offers if _decodable(offer.partition(";")[0].strip().lower())]
    if kept == offers or is_signed(request):
        return request
    narrowed = ", ".join(kept) or "identity"
    return request._replace(headers=with_header(request.headers, "accept-encoding", narrowed))


def _codings(headers: Headers) -> list[str]:
    named = (header(headers, "content-encoding") or "").lower().replace(",", " ").split()
    return [coding for coding in named if coding != "identity"]


def _decodable(coding: str) -> bool:
    return coding in ("", "identity") or (coding in _MODULES and _module(coding) is not None)


@cache
def _module(coding: str) -> Any:
    try:
        return import_module(_MODULES[coding])
    except ImportError:
        return None


def _stage(coding: str) -> Callable[[bytes], bytes]:
    if not _decodable(coding):
        raise Undecodable(f"Cannot decode the content encoding {coding!r}.")
    if coding == "br":
        process = _module(coding).Decompressor().process
        return partial(process, output_buffer_limit=MAX_DECODED_BYTES + 1)
    if coding == "zstd":
        return _Frames(_module(coding).ZstdDecompressor).feed
    return _Frames(partial(zlib.decompressobj, 32 + zlib.MAX_WBITS)).feed


class _Frames:
    """A gzip or zstd body may be several compressed frames, end to end."""

    def __init__(self, start: Callable[[], Any]) -> None:
        self._start = start
        self._frame = start()

    def feed(self, chunk: bytes) -> bytes:
        decoded = bytearray()
        while chunk and len(decoded) <= MAX_DECODED_BYTES:
            decoded += self._frame.decompress(chunk, MAX_DECODED_BYTES + 1 - len(decoded))
            chunk = self._frame.unused_data
            if self._frame.eof:
                self._frame = self._start()
        return bytes(decoded)
