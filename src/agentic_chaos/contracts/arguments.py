"""Checks on the values that contracts are built with."""

import math
from collections.abc import Iterable

from agentic_chaos.errors import UsageError


def amount(name: str, value: float, *, positive: bool) -> float:
    is_number = isinstance(value, int | float) and not isinstance(value, bool)
    if not is_number or not math.isfinite(value) or value < 0 or (positive and value == 0):
        wanted = "positive" if positive else "non-negative"
        raise UsageError(f"{name} must be a finite, {wanted} number, not {value!r}.")
    return float(value)


def count(name: str, value: int) -> int:
    if not isinstance(value, int) or isinstance(value, bool) or value < 0:
        raise UsageError(f"{name} must be a non-negative integer, not {value!r}.")
    return value


def names(name: str, value: Iterable[str]) -> list[str]:
    """Sorted and distinct. A lone string is one name, not its letters."""
    items = list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]
    if not all(isinstance(item, str) for item in items):
        raise UsageError(f"{name} must be node names, not {value!r}.")
    return sorted(set(items))
