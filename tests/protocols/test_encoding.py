import gzip
import zlib

import brotli
import pytest

from agentic_chaos.protocols import encoding
from agentic_chaos.protocols.http import Request, header
from tests.support import zstd

BODY = b'{"ok":true}' * 100
CODINGS = {
    "identity": bytes,
    "GZIP": gzip.compress,
    "deflate": zlib.compress,
    "br": brotli.compress,
    "zstd": zstd.compress,
    "gzip, br": lambda body: brotli.compress(gzip.compress(body)),
}


@pytest.mark.parametrize("coding", CODINGS)
def test_decodes_whole_and_byte_by_byte(coding):
    headers, packed = [("Content-Encoding", coding)], CODINGS[coding](BODY)
    decoder = encoding.Decoder(headers)
    assert encoding.decode(packed, headers) == BODY
    assert b"".join(decoder.feed(bytes([byte])) for byte in packed) == BODY


@pytest.mark.parametrize("coding", ["GZIP", "zstd"])
def test_decodes_frames_end_to_end(coding):
    packed = CODINGS[coding](b"one") + CODINGS[coding](b"two")
    assert encoding.decode(packed, [("content-encoding", coding)]) == b"onetwo"


@pytest.mark.parametrize("coding", ["gzip", "br", "zstd", "compress"])
def test_damaged_or_unknown_is_opaque(coding):
    assert encoding.decode(b"not compressed at all", [("content-encoding", coding)]) is None


@pytest.mark.parametrize("coding", CODINGS)
def test_over_the_limit_is_opaque(monkeypatch, coding):
    headers, packed = [("content-encoding", coding)], CODINGS[coding](BODY)
    monkeypatch.setattr(encoding, "MAX_DECODED_BYTES", len(BODY))
    assert encoding.decode(packed, headers) == BODY
    monkeypatch.setattr(encoding, "MAX_DECODED_BYTES", len(BODY) - 1)
    assert encoding.decode(packed, headers) is None


@pytest.mark.parametrize(
    ("offered", "narrowed"), [("gzip;q=0.5, dcb, *", "gzip;q=0.5"), ("compress", "identity")]
)
def test_only_decodable_codings_are_offered(offered, narrowed):
    request = Request("GET", "http://tool.test/", [("Accept-Encoding", offered)], b"")
    assert header(encoding.decodable_only(request).headers, "accept-encoding") == narrowed


@pytest.mark.parametrize("headers", [[], [("accept-encoding", "gzip, deflate, br, zstd")]])
def test_a_decodable_offer_is_left_alone(headers):
    request = Request("GET", "http://tool.test/", headers, b"")
    assert encoding.decodable_only(request) is request
