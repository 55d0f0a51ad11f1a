"""Hashes of texts, and distances from 0 (the same) to 1 (nothing in common)."""

import re
from collections import Counter
from collections.abc import Iterable
from hashlib import sha256
from math import sqrt


def normal(text: str) -> str:
    return " ".join(text.split())


def text_hash(text: str | None) -> str | None:
    if text is None:
        return None
    return sha256(normal(text).encode(errors="surrogatepass")).hexdigest()


def word_distance(one: str, other: str) -> float:
    """1 less the cosine of the two texts' word counts."""
    left, right = (Counter(re.findall(r"\w+", text.lower())) for text in (one, other))
    if not (left and right):
        return float(left != right)
    # Integers up to the root, so that equal counts give exactly 0.
    norm = sqrt(_dot(left, left) * _dot(right, right))
    return max(0.0, (norm - _dot(left, right)) / norm)


def set_distance(one: Iterable[str], other: Iterable[str]) -> float:
    """1 less the Jaccard index. Letter case, spacing and blank items do not count."""
    left, right = ({normal(item).lower() for item in items} - {""} for items in (one, other))
    return len(left ^ right) / (len(left | right) or 1)


def _dot(left: Counter[str], right: Counter[str]) -> int:
    return sum(count * right[word] for word, count in left.items())
