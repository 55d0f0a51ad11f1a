"""Checks on the numbers and words that users pass as settings."""

from math import inf

from agentic_chaos.support.errors import UsageError


def amount(name: str, value: float, *, positive: bool = False) -> float:
    if not (_is_number(value) and 0 <= value < inf) or (positive and value == 0):
        raise UsageError(f"{name} must be a finite, {_sign(positive)} number, not {value!r}.")
    return value


def count(name: str, value: int, *, positive: bool = False) -> int:
    if not (_is_number(value) and isinstance(value, int) and value >= positive):
        raise UsageError(f"{name} must be a {_sign(positive)} integer, not {value!r}.")
    return value


def share(name: str, value: float) -> float:
    if not (_is_number(value) and 0 <= value <= 1):
        raise UsageError(f"{name} must be between 0 and 1, not {value!r}.")
    return value


def choice(name: str, value: str, *allowed: str) -> str:
    if value not in allowed:
        raise UsageError(f"{name} must be one of {', '.join(map(repr, allowed))}, not {value!r}.")
    return value


def require_positive(value: float, option: str) -> None:
    if not 0 < value < inf:
        raise UsageError(f"{option} must be above 0, not {value:g}.")


def _is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def _sign(positive: bool) -> str:
    return "positive" if positive else "non-negative"
