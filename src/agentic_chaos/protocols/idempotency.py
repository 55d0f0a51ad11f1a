"""Where a request carries its idempotency key. Each entry names its source.

A key excuses a repeated write. So a name that is ordinary data elsewhere counts only at its vendor.
"""

import re
from collections.abc import Container, Iterator
from typing import Any, NamedTuple

from agentic_chaos.protocols.http import Request, is_signed
from agentic_chaos.protocols.json_data import as_object
from agentic_chaos.protocols.protocol import CallProtocol, form_data


class _Key(NamedTuple):
    name: str
    vendor: str = ""
    value: str = ".+"


_KEYS = (
    # The Idempotency-Key header, Square's idempotency_key and their like
    _Key(r"(?:x[-_])?idempoten(?:cy|ce|t)[-_]?(?:key|token)"),
    # paypal-server-sdk
    _Key("paypal-request-id"),
    # Azure's REST guidelines, "Repeatability of requests"
    _Key("repeatability-request-id"),
    # botocore: SQS's SendMessage, and members marked idempotencyToken, which it fills with a UUID
    _Key("messagededuplicationid|clientrequesttoken|x-amzn?-client-token"),
    _Key("(?:x-)?client-?token|(?:creator|updater)requestid", vendor="aws"),
    # Elsewhere a client token is often a credential.
    _Key("clienttoken", value=r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"),
    # google-api-python-client: the requestId parameter in its discovery documents
    _Key("requestid", vendor="google"),
)


def find_key(
    request: Request, host: str, protocol: CallProtocol, extra_names: Container[str]
) -> str | None:
    """`extra_names` are in lower case. They come first, and may stand at any depth."""
    query = form_data(request.url.partition("?")[2])
    outside = [*_scalars(dict(request.headers)), *_scalars(query)]
    if extra_names:
        anywhere = (*outside, *_scalars(protocol.data()))
        # A form spells depth as `order[ref]` or `Order.Ref`.
        named = (v for n, v in anywhere if n in extra_names or _last_part(n) in extra_names)
        if key := " ".join(named):
            return key
    vendor = _vendor(request, host)
    arguments = protocol.arguments()
    if vendor == "aws":  # Each entry of a batch has its own.
        inside = [(_last_part(name), value) for name, value in _scalars(arguments)]
    else:
        # Deeper down, a key is more likely data: that of another request, say, in a log entry.
        inside = [*_scalars(arguments, depth=1), *_scalars(arguments.get("variables"))]
    for name, only_at, value in _KEYS:
        found = (v for n, v in (*outside, *inside) if _is(name, n) and _is(value, v))
        if only_at in ("", vendor) and (key := " ".join(found)):
            return key
    return None


def _vendor(request: Request, host: str) -> str:
    if is_signed(request):
        return "aws"
    return "google" if host.endswith(".googleapis.com") else ""


def _scalars(value: Any, name: str = "", depth: int = -1) -> Iterator[tuple[str, str]]:
    """Each string or integer under at most `depth` objects, with its name in lower case."""
    if isinstance(value, list):
        for item in value:
            yield from _scalars(item, name, depth)
    elif type(value) in (str, int) and value != "":
        yield name.lower(), str(value)
    elif depth:
        for field, item in as_object(value).items():
            yield from _scalars(item, field, depth - 1)


def _last_part(name: str) -> str:
    return re.split(r"[.\[]", name.rstrip("]"))[-1]


def _is(pattern: str, text: str) -> bool:
    return re.fullmatch(pattern, text, re.IGNORECASE) is not None
