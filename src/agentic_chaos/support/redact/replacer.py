"""Replaces many values in one pass, in each of the ways that programs spell them."""

import html
import json
import re
from base64 import b64encode
from collections.abc import Iterator
from urllib.parse import quote, quote_plus

MIN_LENGTH = 6
# Each text of `MIN_LENGTH` holds a whole sample, so a search reads only samples, however many
# values there are.
_SAMPLE = 3
_STRIDE = MIN_LENGTH - _SAMPLE + 1


class Replacer:
    """One thread may add to it while others use it."""

    def __init__(self) -> None:
        self._new: dict[str, str] = {}
        self._samples: dict[str, frozenset[tuple[int, int]]] = {}
        """For a sample: how far before it a value may start, and that value's length."""

    def __bool__(self) -> bool:
        return bool(self._new)

    def add(self, old: str, new: str, *, respell: bool = True) -> None:
        """A value shorter than `MIN_LENGTH` is never replaced."""
        if len(old) < MIN_LENGTH:
            return
        for spelled, respelled in zip(_spellings(old), _spellings(new), strict=True):
            if spelled not in self._new:
                self._new[spelled] = respelled if respell else new
                for offset in range(_STRIDE):
                    sample = spelled[offset : offset + _SAMPLE]
                    known = self._samples.get(sample, frozenset())
                    self._samples[sample] = known | {(offset, len(spelled))}

    def find(self, text: str) -> Iterator[tuple[int, int]]:
        """The start and end of each value, without overlaps. Of two, the first or longest wins."""
        samples, new, done = self._samples, self._new, 0
        spans = [
            (at - offset, -length)
            for at in range(0, len(text) if new else 0, _STRIDE)
            if text[at : at + _SAMPLE] in samples
            for offset, length in samples[text[at : at + _SAMPLE]]
            if offset <= at <= len(text) + offset - length
            and text[at - offset : at - offset + length] in new
        ]
        for start, minus_length in sorted(spans):
            if start >= done:
                done = start - minus_length
                yield start, done

    def replace(self, text: str) -> str:
        pieces, done = [], 0
        for start, end in self.find(text):
            pieces += [text[done:start], self._new[text[start:end]]]
            done = end
        text = "".join([*pieces, text[done:]])
        if "\0" in text:  # UTF-16, in either byte order.
            narrow = text.replace("\0", "")
            for old in {narrow[start:end] for start, end in self.find(narrow)}:
                text = text.replace("\0".join(old), "\0".join(self._new[old]))
        return text


def _spellings(value: str) -> list[str]:
    raw = value.encode(errors="replace")
    in_json, in_url = json.dumps(value)[1:-1], quote(raw, safe="")
    return [
        *(value, in_json, json.dumps(in_json)[1:-1], json.dumps(value, ensure_ascii=False)[1:-1]),
        in_json.replace("/", "\\/"),  # PHP
        re.sub("[<>&]", lambda found: f"\\u{ord(found[0]):04x}", in_json),  # Go
        re.sub("[<>&+']", lambda found: f"\\u{ord(found[0]):04X}", in_json),  # .NET
        *(in_url, quote(raw), quote_plus(raw), quote(in_url), html.escape(value)),
        b64encode(raw).decode(),
    ]
