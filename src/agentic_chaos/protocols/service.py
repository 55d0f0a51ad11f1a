"""Errors as any HTTP service gives them, and the kinds of error that every dialect can word."""

import math
import time

from agentic_chaos.protocols.http import Headers, Response, header
from agentic_chaos.protocols.json_data import json_response

SERVICE_ERRORS: dict[str, tuple[int, str]] = {
    "bad_request": (400, "Bad Request"),
    "auth": (401, "Unauthorized"),
    "quota": (402, "Payment Required"),
    "forbidden": (403, "Forbidden"),
    "model_not_found": (404, "Not Found"),
    "context": (413, "Content Too Large"),
    "rate_limit": (429, "Too Many Requests"),
    "server_error": (500, "Internal Server Error"),
    "bad_gateway": (502, "Bad Gateway"),
    "overloaded": (503, "Service Overloaded"),
    "unavailable": (503, "Service Unavailable"),
    "timeout": (504, "Gateway Timeout"),
}
TOO_LONG_BYTES = 1 << 20
"""Where we play the model, the most that it takes in one request."""
_KINDS = {status: kind for kind, (status, _) in SERVICE_ERRORS.items()}
_KINDS |= {404: "bad_request", 408: "timeout", 529: "overloaded"}


def service_error(
    kind: str, *, message: str | None = None, retry_after: float | None = None
) -> Response:
    status, phrase = SERVICE_ERRORS[kind]
    error = {"message": message or phrase, "type": kind, "code": status}
    return json_response(status, {"error": error}, retry_headers(retry_after))


def status_kind(status: int) -> str | None:
    """The kind of error that a status alone tells of. None if it is not an error."""
    if status < 400:
        return None
    return _KINDS.get(status, "server_error" if status >= 500 else "bad_request")


def retry_headers(seconds: float | None) -> Headers:
    if seconds is None:
        return []
    # Retry-After holds whole seconds; the SDKs read a finer wait from retry-after-ms.
    whole = math.ceil(seconds)
    finer = [] if whole == seconds else [("retry-after-ms", str(round(seconds * 1000)))]
    return [("retry-after", str(whole)), *finer]


def retry_after(headers: Headers) -> float | None:
    """The seconds that a reply asks its client to wait, if it asks."""
    milliseconds = _number(
        header(headers, "retry-after-ms") or header(headers, "x-amz-retry-after")
    )
    if milliseconds is not None:
        return milliseconds / 1000
    value = header(headers, "retry-after")
    seconds = _number(value)
    if value is None or seconds is not None:
        return seconds
    until, sent = _time_of(value), _time_of(header(headers, "date") or "")
    # The reply may be read long after it was sent, which was up to a second after its Date.
    return None if until is None else max(0.0, until - (time.time() if sent is None else sent + 1))


def http_date(seconds: float) -> str:
    from email.utils import formatdate

    return formatdate(seconds, usegmt=True)


def _time_of(text: str) -> float | None:
    from email.utils import mktime_tz, parsedate_tz

    try:
        date = parsedate_tz(text)
        return mktime_tz(date) if date else None
    except (ValueError, OverflowError):
        return None


def _number(text: str | None) -> float | None:
    try:
        number = float(text or "")
    except ValueError:
        return None
    return number if 0 <= number < math.inf else None
