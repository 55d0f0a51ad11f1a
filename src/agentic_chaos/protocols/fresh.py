"""Values that a program makes anew for each attempt: readings of the clock, and random ids."""

import re
import time
from collections.abc import Callable
from datetime import datetime, timezone

_CLOCK = (
    r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d(?::\d\d(?:[.,]\d+)?)?(?:Z|[+-]\d\d:?\d\d)?"
    r"|\b\d\d?:\d\d:\d\d(?:\.\d+)?|\b1[6-9]\d{8}(?:\d{3}|\.\d+)?\b"
)
_UUID = r"\b[0-9a-f]{8}(?:-?[0-9a-f]{4}){3}-?[0-9a-f]{12}\b"
_IDS = rf"{_UUID}|\b0x[0-9a-f]{{8,}}|\d{{4}}-\d\d-\d\d|(?<=127\.0\.0\.1:)\d+|(?<=localhost:)\d+"
# As in a file's name, with any separators or none.
_STAMP = r"(20\d\d)\W?(\d\d)\W?(\d\d)[T\W_]?(\d\d)[\W_]?(\d\d)(?:[\W_]?(\d\d))?"
_TIME_OF_DAY = r"()()()(\d\d?):(\d\d)(?::(\d\d))?"
_TOKEN = (
    rf"{_UUID}|20\d\d\W?\d\d\W?\d\d[T\W_]?\d\d[-_]?\d\d[-_]?\d\d\b|{_CLOCK}|\d\d?:\d\d\b|[^\W_]+|."
)
_DAY = 86_400
_MIN_ID_CHARACTERS = 6
# Shorter numbers are too often amounts.
_MIN_ID_DIGITS = 8


def without_clocks(text: str) -> str:
    # Looking ahead spares most places of a long text from trying each alternative.
    return re.sub(rf"(?=\d)(?:{_CLOCK})", "<time>", text)


def without_clocks_and_ids(text: str) -> str:
    return re.sub(rf"(?=[\da-f])(?:{_IDS})", "<id>", without_clocks(text))


def differ_freshly(
    first: str, again: str, seconds: float, is_known: Callable[[str], bool] | None
) -> bool:
    """Whether two texts differ only in times at most `seconds` apart, and in random ids.

    `is_known` tells an id that the program was given. With None, every id is data.
    """

    def are_fresh_ids(old: str, new: str) -> bool:
        return is_known is not None and _look_random(old, new) and not is_known(new)

    def is_one_id(old: str, new: str) -> bool:
        """An id's own alphabet may hold separators."""
        spelled = re.fullmatch(r"[\w+/=-]+", old + new)
        return old == new or bool(spelled and len(old) >= 16 and are_fresh_ids(old, new))

    words = first.split(), again.split()
    if len(words[0]) == len(words[1]) > 1 and all(map(is_one_id, *words)):
        return True
    olds, news = (re.findall(_TOKEN, text, re.DOTALL | re.IGNORECASE) for text in (first, again))
    if len(olds) != len(news):
        return not re.search(r"[^\w+/=-]", first + again) and are_fresh_ids(first, again)
    return all(
        old == new or _is_clock_moving(old, new, seconds) or are_fresh_ids(old, new)
        for old, new in zip(olds, news, strict=True)
    ) or (len(first) == len(again) >= 16 and " " not in again and are_fresh_ids(first, again))


def _look_random(one: str, other: str) -> bool:
    """Ids from a sequence differ in a place or two, and words have no digits or inner capitals."""
    both = one + other
    shortest = _MIN_ID_DIGITS if both.isdigit() else _MIN_ID_CHARACTERS
    if min(len(one), len(other)) < shortest or abs(len(one) - len(other)) > 2 or _reading(one):
        return False
    if not both.isascii():
        return False
    differing = sum(a != b for a, b in zip(one, other, strict=False))
    if re.fullmatch(_UUID, one) and one.replace("-", "")[12] == "1":
        return differing > 2  # Version 1 counts the clock, so most of it stays.
    wordlike = (
        both.isalpha() and (one[1:] + other[1:]).islower() and not re.fullmatch("[a-f]+", both)
    )
    return not wordlike and (2 * differing > len(one) or differing >= 8)


def _is_clock_moving(one: str, other: str, seconds: float) -> bool:
    earlier, later = _reading(one), _reading(other)
    if not (earlier and later):
        return False
    # A time from before this run is data. A day's slack covers any time zone.
    current = later[0] > time.time() - seconds - _DAY
    return current and 0 <= later[0] - earlier[0] <= seconds + later[1]


def _reading(token: str) -> tuple[float, float] | None:
    """The time that `token` spells and its resolution, both in seconds."""
    if epoch := re.fullmatch(r"(1[6-9]\d{8})(?:\.(\d+)|((?:\d{3}){1,3}))?", token):
        return float(f"{epoch[1]}.{epoch[2] or epoch[3] or 0}"), 1
    clock = re.match(_STAMP, token) or re.match(_TIME_OF_DAY, token)
    if clock is None:
        return None
    day = clock.group(1, 2, 3) if clock[1] else time.gmtime()[:3]
    try:
        year, month, date = map(int, day)
        midnight = datetime(year, month, date, tzinfo=timezone.utc).timestamp()
    except ValueError:
        return None
    hours, minutes, secs = (int(part or 0) for part in clock.group(4, 5, 6))
    return midnight + 3600 * hours + 60 * minutes + secs, 1 if clock[6] else 60
