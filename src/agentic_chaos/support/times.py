"""The times in reports, which other programs and older versions may have written."""

from collections.abc import Callable
from datetime import datetime, timezone
from functools import cache


def as_utc(time: datetime) -> datetime:
    """A time with no zone is taken to be in UTC already."""
    return time.astimezone(timezone.utc) if time.tzinfo else time.replace(tzinfo=timezone.utc)


def parse_time(value: object) -> datetime | None:
    """The UTC time that `value` gives, or None if it is not one."""
    try:
        return as_utc(_reader()(value))
    except (ValueError, OverflowError):
        return None


@cache
def _reader() -> Callable[[object], datetime]:
    # Before 3.11, `fromisoformat` reads only what `isoformat` writes: no "Z", for one.
    from pydantic import TypeAdapter

    return TypeAdapter(datetime).validate_python
