"""Whether two tool calls are one action: the same in all but fresh values and free text."""

import html
import re
from collections.abc import Iterator, Sequence
from itertools import zip_longest

from agentic_chaos.protocols.call import Call
from agentic_chaos.protocols.fields import Field, leaves, opened, reply_fields
from agentic_chaos.protocols.fresh import differ_freshly
from agentic_chaos.protocols.http import Response
from agentic_chaos.support.cached import cached_property

_FREE_TEXT = "\0"
# In a form or a query, a boolean is spelled as the program's language prints it.
_BOOLEANS = {"True": "true", "False": "false"}
# Two words, or as much in a script that has no spaces.
_SEVERAL_WORDS = r"\S\s+\S|(?:[\u0e00-\u109f\u1780-\u17ff\u3040-\u9fff]\d*){6}"
# What a program may put between a model's words: spacing, punctuation and tags.
_LAYOUT = r"(?:<[^<>]*>|[\W_])*?"


class Context:
    """A stretch of a run: its calls, and the true replies to them."""

    def __init__(self, exchanges: Sequence[tuple[Call, Response | None]]) -> None:
        self._exchanges = exchanges

    def supplies(self, text: str, *, by_model: bool) -> bool:
        """Whether a prompt or a tool's reply has `text`; or, with `by_model`, a model's reply."""
        wanted = text.encode(errors="replace")
        if by_model and self.wrote(text):
            return True
        return any(
            wanted in (call.body if call.dialect else reply.body if reply else b"")
            for call, reply in self._exchanges
        )

    def wrote(self, text: str) -> bool:
        return any(text in written for written, _ in self._written)

    def without_free_text(self, text: str) -> str:
        """Free text is several words that a model wrote, and did not copy from its prompt."""
        for written, call in self._written if re.search(_SEVERAL_WORDS, text) else ():
            shared = text if text in written else written.strip()
            if re.search(_SEVERAL_WORDS, shared) and not _was_given(shared, call):
                plain, words = html.unescape(text), re.findall(r"[^\W_]+", shared)
                if words and all(word in plain for word in words):
                    marked = re.sub(_LAYOUT.join(words), _FREE_TEXT, plain)
                    if marked != plain:
                        return re.sub(rf"[^\w<>]*{_FREE_TEXT}[^\w<>]*", _FREE_TEXT, marked)
        return text

    @cached_property
    def _written(self) -> list[tuple[str, Call]]:
        models = ((call, reply) for call, reply in reversed(self._exchanges) if call.dialect)
        return [(text, call) for call, reply in models for _, text in reply_fields(call, reply)]


class UnseenContext(Context):
    """For a door that sees no model. Any prose may be one's, but its numbers are still data."""

    def __init__(self) -> None:
        super().__init__(())

    def without_free_text(self, text: str) -> str:
        is_prose = re.search(_SEVERAL_WORDS, text)
        return " ".join([_FREE_TEXT, *re.findall(r"\w*\d\w*", text)]) if is_prose else text


def is_same_action(
    first: Sequence[Field],
    again: Sequence[Field],
    before: Context,
    since: Context,
    seconds: float,
    *,
    guess_ids: bool,
) -> bool:
    """`before` led up to the first call, and `since` to the second, at most `seconds` later.

    `guess_ids` is for a run that has no other to learn from which values are fresh.
    """

    def is_known(token: str) -> bool:
        return before.supplies(token, by_model=True) or since.supplies(token, by_model=False)

    for old, new in sorted(_differences(first, again), key=lambda pair: len(pair[0])):
        if differ_freshly(old, new, seconds, is_known if guess_ids else None):
            continue
        was, now = before.without_free_text(old), since.without_free_text(new)
        # A memo may also shrink to one word, or be left out.
        reworded = _FREE_TEXT in (was, now) and before.wrote(old) and since.wrote(new)
        if not (reworded or differ_freshly(was, now, seconds, is_known if guess_ids else None)):
            return False
    return True


def _differences(first: Sequence[Field], again: Sequence[Field]) -> Iterator[tuple[str, str]]:
    values: dict[str, tuple[list[str], list[str]]] = {}
    for side, fields in enumerate((first, again)):
        for path, text in (leaf for name, value in fields for leaf in leaves(opened(value), name)):
            values.setdefault(path, ([], []))[side].append(_BOOLEANS.get(text, text))
    for olds, news in values.values():
        yield from (pair for pair in zip_longest(olds, news, fillvalue="") if pair[0] != pair[1])


def _was_given(text: str, call: Call) -> bool:
    assert call.dialect is not None
    given = (turn for turn in call.dialect.turns(call.json or {}) if turn.role != "assistant")
    return any(text in turn.text or any(text in r.content for r in turn.results) for turn in given)
