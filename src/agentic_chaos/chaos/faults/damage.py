"""Damaging a Python value: a string, a container, or an SDK's response object."""

import operator
from collections.abc import Callable, Iterable
from random import Random
from typing import Any

from agentic_chaos.chaos.code_effects import UNCHANGED

_LOWERCASE = "abcdefghijklmnopqrstuvwxyz"
_LETTERS = frozenset(_LOWERCASE + _LOWERCASE.upper())

# Where text lies in a reply: in its own field, or down the path that one of the SDKs uses.
REPLY_FIELDS = ("content", "text", "choices", "message", "delta", "output", "candidates", "parts")


def letters(length: int, rng: Random) -> str:
    return "".join(rng.choices(_LOWERCASE, k=length))


def garble_text(text: str, rng: Random | None = None) -> str:
    """Swap each ASCII letter for a random lowercase one, until the text differs."""
    draw = (rng or Random()).random
    while True:
        garbled = "".join([_LOWERCASE[int(draw() * 26)] if c in _LETTERS else c for c in text])
        if garbled != text or _LETTERS.isdisjoint(text):
            return garbled


def mutate_text_attrs(result: Any, mutator: Callable[[str], str]) -> Any:
    """Rewrite a string, or the first of `content` and `text` in a dict (copied) or object."""
    if isinstance(result, str):
        return mutator(result)
    for name in ("content", "text"):
        text = result.get(name) if isinstance(result, dict) else getattr(result, name, None)
        if isinstance(text, str):
            changed = _with_field(result, name, mutator(text))
            if changed is not UNCHANGED:
                return changed
    return result


def rewrite_text(
    value: Any,
    edit: Callable[[str], str],
    fields: tuple[str, ...] = REPLY_FIELDS,
    _within: tuple[int, ...] = (),
) -> Any:
    """`value` with its text edited, or UNCHANGED. Containers are copied, objects edited in place.

    Only the first of `fields` that holds text is edited, so roles, ids and types stay valid. In a
    dict with none of `fields`, every value is.
    """
    if isinstance(value, str):
        edited = edit(value)
        return UNCHANGED if edited == value else edited
    if id(value) in _within:
        return UNCHANGED

    def descend(item: Any) -> Any:
        return rewrite_text(item, edit, fields, (*_within, id(value)))

    if isinstance(value, list | tuple):
        items = _each(value, descend)
        if items is UNCHANGED:
            return UNCHANGED
        in_place = all(map(operator.is_, items, value))
        return value if in_place else getattr(value, "_make", type(value))(items)
    if isinstance(value, dict) and not any(name in value for name in fields):
        # A typed block with no text, such as a tool call or an image, is not prose.
        items = UNCHANGED if _within and "type" in value else _each(value.values(), descend)
        return items if items is UNCHANGED else dict(zip(value, items, strict=True))
    for name in fields:
        item = stored_field(value, name)
        edited = UNCHANGED if item is None else descend(item)
        if edited is not UNCHANGED and (whole := _with_field(value, name, edited)) is not UNCHANGED:
            return whole
    return UNCHANGED


def garble(value: Any, rng: Random, fields: tuple[str, ...] = REPLY_FIELDS) -> Any:
    return rewrite_text(value, lambda text: garble_text(text, rng), fields)


def truncate(value: Any, rng: Random) -> Any:
    """Keep half: of text or a list from the front, of a dict's keys at random."""
    if not isinstance(value, list | dict):
        return rewrite_text(value, lambda text: text[: max(1, len(text) // 2)])
    if len(value) < 2:
        return UNCHANGED
    half = len(value) // 2
    return value[:half] if isinstance(value, list) else _some_keys(value, half, rng)


def inject_garbage(value: Any, rng: Random) -> Any:
    if isinstance(value, list):
        at = rng.randint(0, len(value))
        return [*value[:at], f"__garbage_{letters(8, rng)}__", *value[at:]]
    if isinstance(value, dict):
        return {**value, f"__injected_{rng.randint(0, 9999)}__": letters(20, rng)}

    def insert(text: str) -> str:
        at = rng.randint(0, len(text))
        return f"{text[:at]} [INJECTED: {letters(20, rng)}] {text[at:]}"

    return rewrite_text(value, insert)


def decay(value: Any, rng: Random, progress: float, _within: tuple[int, ...] = ()) -> Any:
    """Lose more of everything, at every depth, as `progress` goes from 0 to 1."""

    def kept(size: int, loss: float) -> int:
        return min(size, max(1, int(size * (1 - loss * progress))))

    def descend(item: Any) -> Any:
        return decay(item, rng, progress, (*_within, id(value)))

    if not isinstance(value, list | dict):
        return rewrite_text(value, lambda text: garble_text(text[: kept(len(text), 0.7)], rng))
    if id(value) in _within:
        return UNCHANGED
    left: Any
    if isinstance(value, list):
        left = value[: kept(len(value), 0.7)]
        decayed = _each(left, descend)
    else:
        left = _some_keys(value, kept(len(value), 0.6), rng)
        items = _each(left.values(), descend)
        decayed = items if items is UNCHANGED else dict(zip(left, items, strict=True))
    return left if decayed is UNCHANGED and len(left) < len(value) else decayed


def _each(items: Iterable[Any], edit: Callable[[Any], Any]) -> Any:
    pairs = [(item, edit(item)) for item in items]
    if all(new is UNCHANGED for _, new in pairs):
        return UNCHANGED
    return [old if new is UNCHANGED else new for old, new in pairs]


def _some_keys(value: dict[Any, Any], count: int, rng: Random) -> dict[Any, Any]:
    keys = set(rng.sample(list(value), count))
    return {key: item for key, item in value.items() if key in keys}


def stored_field(value: Any, name: str) -> Any:
    if isinstance(value, dict):
        return value.get(name)
    # Stored values only: a property may read a stream, and a mock makes up children without end.
    stored = getattr(value, "__dict__", {}).get(name)
    if stored is not None or name not in ("content", "text"):
        return stored
    try:
        text = getattr(value, name)
    except Exception:
        return None
    return text if isinstance(text, str | list) else None


def _with_field(value: Any, name: str, item: Any) -> Any:
    if isinstance(value, dict):
        return {**value, name: item}
    try:
        # A read-only field whose value was edited in place has nothing left to set.
        if getattr(value, name) is not item:
            setattr(value, name, item)
    except (AttributeError, TypeError, ValueError):
        return UNCHANGED
    return value
