"""Finds secrets by origin: opaque values that an agent sends, and that no reply gave it."""

import re
from collections.abc import Iterator
from urllib.parse import unquote, unquote_plus

from agentic_chaos.support.redact.finder import HOST, Headers, Sent, readable
from agentic_chaos.support.redact.replacer import Replacer
from agentic_chaos.support.redact.values import Secret, opaque_words

_FORM = re.compile(r"[\w.%\[\]-]+=[^\s=]\S*")
_MAX_GIVEN = 200_000


class Origins:
    """Show it requests and replies in the order of their run."""

    def __init__(self) -> None:
        self._given: set[str] = set()

    def brought(self, request: Sent, body: bytes, masks: Replacer) -> Iterator[Secret]:
        # A host or a multipart boundary may be opaque, and a replay needs them as they are.
        self.note(*HOST.findall(request.url))
        self.note(*(v for name, v in request.headers if name.lower() == "content-type"))
        words = words_in_request(request, body, masks)
        yield from (Secret(word, "guess") for word in words if not self.gave(word))

    def gave(self, word: str) -> bool:
        return word.strip("-") in self._given

    def unexplained(self, text: str) -> Iterator[str]:
        """The opaque words of a text that the agent sent, which no reply gave it."""
        return (word for word in opaque_words(_decoded(text)) if not self.gave(word))

    def note_reply(self, headers: Headers, body: bytes) -> None:
        texts = readable(body), *(value for _, value in headers)
        self.note(*{spelling for text in texts for spelling in (text, _decoded(text))})

    def note(self, *texts: str) -> None:
        """Their words are data."""
        if len(self._given) < _MAX_GIVEN:
            self._given.update(word.strip("-") for word in opaque_words("\n".join(texts)))


def words_in_request(request: Sent, body: bytes, masks: Replacer) -> Iterator[str]:
    """Its opaque words, once `masks` has taken out known secrets, which words may be built on."""
    path, _, query = masks.replace(HOST.sub("", request.url)).partition("?")
    others = map(masks.replace, (readable(body), *(value for _, value in request.headers)))
    return opaque_words("\n".join(map(_decoded, (path.replace("/", " "), query, *others))))


def _decoded(text: str) -> str:
    return unquote_plus(text) if _FORM.fullmatch(text) else unquote(text)
