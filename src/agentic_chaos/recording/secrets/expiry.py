"""Puts off the expiry of a token or cookie that outlived the run, so that it replays on any day."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, timezone
from email.utils import parsedate_to_datetime

# The same for all, which keeps their order. The calendar repeats every 28 years until 2100.
_YEARS = 56
_SECONDS = _YEARS * 31_557_600
_FAR_ENOUGH = datetime(2075, 1, 1, tzinfo=timezone.utc).timestamp()
_EXPIRY = re.compile(
    r"(?:expir\w{0,12}|\bexp|valid_?until|not_?after)\\?[\"']?\s?[:=>]\s?\\?[\"']?"
    r"(\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d|\d{10}(?:\d{3})?(?!\d)|\d\.\d+E9"
    r"|\w{3}, \d\d[ -]\w{3}[ -]\d\d(?:\d\d)? \d\d:\d\d:\d\d)",
    re.IGNORECASE,
)
# A time with no zone may be a local one.
_ZONE_SECONDS = 12 * 3600


def expiries(text: str, after: float) -> Iterator[tuple[str, str]]:
    """Each expiry in `text` that lies `after` that time, and the later one that replaces it."""
    for found in _EXPIRY.finditer(text):
        in_utc = re.match(r"[.\d]*(?:Z|\+00)| (?:GMT|UTC)", text[found.end() : found.end() + 16])
        slack = 0 if in_utc or ":" not in found[1] else _ZONE_SECONDS
        if (later := postponed(found[1], after - slack)) != found[1]:
            yield found[1], later


def postponed(written: str, after: float) -> str:
    with suppress(ValueError):
        if ":" not in written:
            scale = 1000 if written.isdigit() and len(written) == 13 else 1
            if after < float(written) / scale < _FAR_ENOUGH:
                return str(int(float(written)) + _SECONDS * scale)
            return written
        is_iso = written[0].isdigit()
        time = datetime.fromisoformat(written) if is_iso else parsedate_to_datetime(written)
        if after < time.replace(tzinfo=timezone.utc).timestamp() < _FAR_ENOUGH:
            year = r"\A\d{4}" if is_iso else r"\d+(?= \d\d:)"
            return re.sub(year, str(time.year + _YEARS), written)
    return written
