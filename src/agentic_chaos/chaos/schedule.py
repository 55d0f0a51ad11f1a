"""Schedules: which fault hits which call, as text that can be pasted into a command.

`2:rate_limit` hits call 2, counted from 0 in the order sent. `4-6:overloaded` is a burst.
`@3fa9c2e1:stall` names a call by what it asks, which holds when concurrent calls change order;
`@3fa9c2e1.1:stall` and `@3fa9c2e1.0-2:overloaded` count the attempts at that call.
`tests/test_a.py::test_b/2:stall` is for one test of a suite.
"""

import re
from itertools import pairwise
from typing import NamedTuple

from agentic_chaos.support.errors import UsageError

_SPAN = r"([0-9]{1,9})(?:\s*-\s*([0-9]{1,9}))?"
_STRIKE = re.compile(rf"(?:{_SPAN}|@([0-9a-f]{{8}})(?:\.{_SPAN})?)\s*:\s*([a-z_][a-z0-9_-]*)")


class Position(NamedTuple):
    """A call: the `number`th of all, or with an `anchor`, of those that have that signature."""

    anchor: str
    number: int

    def hit_by(self, fault: str, times: int = 1) -> "Strike":
        return Strike(self.anchor, self.number, self.number + times - 1, fault)

    def __str__(self) -> str:
        return str(self.hit_by("")).removesuffix(":")


class Strike(NamedTuple):
    anchor: str
    first: int
    last: int
    fault: str

    @property
    def length(self) -> int:
        return self.last - self.first + 1

    def __str__(self) -> str:
        span = str(self.first) if self.length == 1 else f"{self.first}-{self.last}"
        if self.anchor:
            span = f"@{self.anchor}" if self.last == 0 else f"@{self.anchor}.{span}"
        return f"{span}:{self.fault}"


class Schedule(NamedTuple):
    strikes: tuple[Strike, ...] = ()
    test: str = ""

    @classmethod
    def parse(cls, text: str) -> "Schedule":
        test, _, text = text.rpartition("/")
        strikes = tuple(_parse_strike(part.strip()) for part in text.split(",") if part.strip())
        if not strikes:
            raise UsageError("The schedule is empty. Write CALL:FAULT, such as 2:rate_limit.")
        for earlier, later in pairwise(sorted(strikes)):
            if earlier.anchor == later.anchor and later.first <= earlier.last:
                raise UsageError(f"Bad schedule: '{earlier}' and '{later}' hit the same call.")
        return cls(strikes, test.strip())

    @property
    def fault_names(self) -> list[str]:
        return list(dict.fromkeys(strike.fault for strike in self.strikes))

    @property
    def simplicity(self) -> tuple[int, int, list[int]]:
        """The one meaning of "smaller": fewer hits, then fewer strikes, then earlier calls."""
        hits = sum(strike.length for strike in self.strikes)
        return hits, len(self.strikes), [strike.first for strike in self.strikes]

    def fault_at(self, number: int, anchor: str = "") -> str | None:
        for strike in self.strikes:
            if strike.first <= number <= strike.last and strike.anchor == anchor:
                return strike.fault
        return None

    def __str__(self) -> str:
        return in_test(self.test, ",".join(map(str, self.strikes)))


def in_test(test: str, text: str) -> str:
    """The name of a schedule or a call, within a test if there is one."""
    return f"{test}/{text}" if test else text


def _parse_strike(text: str) -> Strike:
    found = _STRIKE.fullmatch(text.lower())
    if not found:
        raise UsageError(
            f"Bad schedule '{text[:80]}'. Write CALL:FAULT or FIRST-LAST:FAULT, "
            "such as 2:rate_limit or 4-6:overloaded."
        )
    first = int(found[1] or found[4] or 0)
    last = int(found[2] or found[5] or first)
    if last < first:
        raise UsageError(f"Bad schedule '{text}': the burst ends before it starts.")
    return Strike(found[3] or "", first, last, found[6].replace("-", "_"))
