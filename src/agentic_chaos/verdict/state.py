"""How what a trial's tools did to files and databases differs from what they do with no fault."""

import os
import re
import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import reduce
from operator import and_
from typing import NamedTuple

from agentic_chaos.verdict.trace import UNREADABLE, Effect
from agentic_chaos.verdict.words import words_of

Row = tuple[bool, str]
"""Whether it was added, as opposed to removed, and its text."""

_MAX_SHOWN = 3
# Matching rows that have noise is quadratic.
_MAX_NOISY_ROWS = 2000
# A clock may stand still between two runs with no fault.
_CLOCK = re.compile(
    r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d[\d:.+Z-]*|\b\d\d:\d\d:\d\d[\d.]*"
    r"|20\d\d\W?[01]\d\W?[0-3]\d[T_-][0-2]\d[_-]?[0-5]\d[\d_-]*|\b(\d{10})[\d.]*"
)
_CLOCK_RANGE_SECONDS = 400 * 86_400


class StateDifference(NamedTuple):
    resource: str
    place: str
    """The file, and the table if any, in words."""
    missing: list[Row]
    extra: list[Row]
    readable: bool

    def __str__(self) -> str:
        if not self.readable:
            return f"{self.place}, which we cannot read, differs"
        has = [text for added, text in self.extra if added]
        lacks = [text for added, text in self.missing if added]
        has += [text for added, text in self.missing if not added]
        lacks += [text for added, text in self.extra if not added]
        if has and lacks:
            return f"{self.place} has {_listed(has)} in place of {_listed(lacks)}"
        return (
            f"{self.place} also has {_listed(has)}"
            if has
            else f"{self.place} lacks {_listed(lacks)}"
        )


def differences(
    runs: Sequence[Sequence[Effect]], trial: Sequence[Effect]
) -> Iterator[StateDifference]:
    """`runs` had no fault. Only the resources that the last of them changed are compared."""
    usual, ours = [_net(run) for run in runs], _net(trial)
    places = {c.resource: _place(c.path, c.table) for effect in runs[-1] for c in effect.changes}
    for resource, rows in usual[-1].items():
        got = ours.get(resource, [])
        if any(text.startswith(UNREADABLE) for _, text in rows):
            steady = all(run.get(resource) == rows for run in usual)
            times = (
                sum(c.resource == resource for e in run for c in e.changes)
                for run in (runs[-1], trial)
            )
            if got != rows if steady and len(usual) > 1 else len(set(times)) > 1:
                yield StateDifference(resource, places[resource], rows, got, False)
            continue
        missing, extra = _unmatched(rows, [run.get(resource, []) for run in usual[:-1]], got)
        if missing or extra:
            yield StateDifference(resource, places[resource], missing, extra, True)


def moved_by_the_last(first: Effect, second: Effect, last: Effect) -> Iterator[str]:
    """The resources in which `last` parts from two like runs, past what their noise could hide."""
    one, other, third = (_net([each]) for each in (first, second, last))
    for each in differences([[first], [second]], [last]):
        rows = [run.get(each.resource, []) for run in (one, other, third)]
        if each.readable and (rows[0] == rows[1] or len(rows[0]) == len(rows[1]) < len(rows[2])):
            yield each.resource


def _net(effects: Iterable[Effect]) -> dict[str, list[Row]]:
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for change in (change for effect in effects for change in effect.changes):
        counts[change.resource].update(change.added)
        counts[change.resource].subtract(change.removed)
    return {
        resource: [(n > 0, text) for text, n in rows.items() for _ in range(abs(n))]
        for resource, rows in counts.items()
    }


def _unmatched(
    rows: list[Row], others: list[list[Row]], got: list[Row]
) -> tuple[list[Row], list[Row]]:
    """A row that differs between runs is known by the words that it has in all of them."""
    both = Counter(rows) & Counter(got)
    expected, extra = (list((Counter(each) - both).elements()) for each in (rows, got))
    if len(expected) > _MAX_NOISY_ROWS:
        return expected, extra
    versions = [list((Counter(run) - both).elements()) for run in others]
    missing = []
    for row in expected:
        words = _words(row)
        twins = (
            max(map(_words, run), key=lambda w: (w & words).total(), default=words)
            for run in versions
        )
        stable = reduce(and_, twins, words)
        fits = (each for each in extra if _fits(_words(each), words, stable))
        if (match := next(fits, None)) is None:
            missing.append(row)
        else:
            extra.remove(match)
    return missing, extra


def _fits(got: Counter[str], words: Counter[str], stable: Counter[str]) -> bool:
    """Only noise may stand beside the stable words. More of those mean one more record."""
    if stable == words:
        return got == words
    return all(count <= got[word] <= words[word] for word, count in stable.items())


def _without_clocks(text: str) -> str:
    def mask(found: re.Match[str]) -> str:
        is_amount = found[1] and abs(int(found[1]) - time.time()) > _CLOCK_RANGE_SECONDS
        return found[0] if is_amount else ""

    return _CLOCK.sub(mask, text)


def _words(row: Row) -> Counter[str]:
    """A value counts together with the word before it, which is often its name."""
    words = words_of(_without_clocks(row[1]))
    return Counter([f"{row[0]}", *map(" ".join, zip(["", *words], words, strict=False))])


def _place(path: str, table: str) -> str:
    name = os.path.basename(path)
    return f"table {table} of {name}" if table else name


def _listed(rows: list[str]) -> str:
    rows = [row for row in rows if row] or ["an empty line"]
    more = f" and {len(rows) - _MAX_SHOWN} more" if len(rows) > _MAX_SHOWN else ""
    return ", ".join(f'"{row}"' for row in rows[:_MAX_SHOWN]) + more
