"""What each call of a run said and heard, as redacted messages that are stored once."""

import json
from collections.abc import Callable, Hashable, Iterator, Sequence
from hashlib import blake2b
from itertools import zip_longest
from os.path import commonprefix
from typing import Any

from agentic_chaos.chaos.attempt import Attempt, read_reply
from agentic_chaos.export.schema import Message, Row
from agentic_chaos.protocols.call import Call
from agentic_chaos.protocols.http import Response
from agentic_chaos.protocols.providers.conversation import ModelReply, Turn
from agentic_chaos.support.redact import Redactor

MAX_MESSAGE_CHARACTERS = 3000
_HEAD, _TAIL = 2000, 800
_AROUND_AN_EDIT = 500
_MAX_PROMPT_MESSAGES = 40
# Redacting takes in this much more on each side of a cut, since half a secret would be missed.
_MARGIN = 4096
_MAX_REMEMBERED = 20_000

Messages = dict[str, Message]
"""By id. Equal messages have equal ids, in any process."""
_Kept = tuple[tuple[str, ...], Messages]
"""Some messages' ids in order, and the messages."""


class Transcriber:
    """Thread-safe. Trials repeat each other, so it reads and redacts each thing only once."""

    def __init__(self, redactor: Redactor) -> None:
        self._redactor = redactor
        self._known: dict[Hashable, _Kept] = {}

    def add_to(self, rows: Sequence[Row], attempts: Sequence[Attempt], first: int = 0) -> Messages:
        """Gives `rows`, which are those of `attempts` from `first` on, their messages' ids."""
        found: Messages = {}
        earlier = (attempts[place] for place in range(first - 1, -1, -1))
        previous = next((each for each in earlier if each.call.dialect), None)
        for row, attempt in zip(rows, attempts[first : first + len(rows)], strict=True):
            if prompt := attempt.call.dialect and attempt.identity.prompt:
                asked = self._prompt(attempt, previous)
                row.history, previous = prompt.length, attempt
            else:
                asked = self._arguments(attempt.call)
            answered, intended = self._replies(attempt)
            row.asked, row.answered, row.intended = asked[0], answered[0], intended[0]
            found |= asked[1] | answered[1] | intended[1]
        return found

    def _prompt(self, attempt: Attempt, previous: Attempt | None) -> _Kept:
        """All of a request that opens a run or a conversation. Of another, only what is new."""
        call, prompt = attempt.call, attempt.identity.prompt
        assert prompt is not None
        before = previous.identity.prompt if previous else None
        with_system = before is None or prompt.follows is None or before.system != prompt.system

        def read() -> list[Message]:
            if before is None and prompt.follows and call.dialect:
                turns = call.dialect.turns(call.json or {})
            else:
                turns = [*(prompt.system if with_system else ()), *prompt.latest]
            said = list(_of_turns(turns, prompt.follows))
            if (extra := len(said) - _MAX_PROMPT_MESSAGES) > 0:
                said[1 : 1 + extra] = [Message("note", f"{extra:,} messages are left out.")]
            return said

        key = prompt, with_system, before is None and attempt.identity.key
        return self._remembered(key, read, self._redactor.sent)

    def _arguments(self, call: Call) -> _Kept:
        key = call.request.url, call.body
        return self._remembered(key, lambda: _of_request(call), self._redactor.sent)

    def _replies(self, attempt: Attempt) -> tuple[_Kept, _Kept]:
        """What the agent got, and the true reply if a fault made that another."""
        call, got, redact = attempt.call, attempt.delivered, self._redactor.text
        if attempt.fault is None:
            key = call.label, got and got.status, got and got.body
            return self._remembered(key, lambda: _of_reply(call, got), redact), ((), {})
        heard, true = _of_reply(call, got), _of_reply(call, attempt.served)
        if heard == true or not (heard and true):
            return _kept(heard, redact), _kept([] if heard else true, redact)
        edits = [_parting(*pair) for pair in zip_longest(heard, true)]
        # The fault may have cut a secret in two, and no reply gave the half that is left.
        return _kept(heard, self._redactor.sent, edits), _kept(true, redact, edits)

    def _remembered(
        self, key: Hashable, read: Callable[[], list[Message]], redact: Callable[[str], str]
    ) -> _Kept:
        if (kept := self._known.get(key)) is None:
            if len(self._known) >= _MAX_REMEMBERED:
                self._known.clear()
            kept = self._known[key] = _kept(read(), redact)
        return kept


def _of_turns(turns: Sequence[Turn], heard: Turn | None = None) -> Iterator[Message]:
    """`heard` is the model's turn before these, which names the tools whose results follow."""
    names = {each.id: each.name for each in heard.tool_calls} if heard else {}
    for turn in turns:
        names |= {each.id: each.name for each in turn.tool_calls}
        for result in turn.results:
            yield Message("tool", result.content, names.get(result.call_id, ""))
        if turn.text:
            yield Message("user" if turn.role == "tool" else turn.role, turn.text)
        yield from (Message("call", each.arguments, each.name) for each in turn.tool_calls)


def _of_request(call: Call) -> list[Message]:
    protocol = call.protocol
    if protocol.tool is not None:
        return [Message("arguments", _spelled(protocol.arguments()))]
    if protocol.in_code:
        return []
    # A form stays as it was sent, which is how the redactor knows its fields.
    body = call.body.decode(errors="replace") if call.json is None else call.json
    query = call.request.url.partition("?")[2]
    said = "\n".join(filter(None, (query and f"?{query}", _spelled(body))))
    return [Message("arguments", said)] if said else []


def _of_reply(call: Call, response: Response | None) -> list[Message]:
    if response is None or not response.body or call.protocol.in_code:
        return []
    if reply := read_reply(call, response):
        turn = Turn("assistant", reply.text, reply.tool_calls)
        return [*_of_turns([turn]), *_oddities(reply)]
    return [Message("result", _spelled(call.protocol.result(response)))]


def _oddities(reply: ModelReply) -> Iterator[Message]:
    if reply.stop != "stop":
        yield Message("note", f"Stop reason: {reply.stop or 'none'}")
    if reply.usage is None:
        yield Message("note", "No token usage")


def _spelled(value: Any) -> str:
    if not isinstance(value, str):
        return json.dumps(value, ensure_ascii=False)
    return "[… data that is not text …]" if value.count("\ufffd", 0, _HEAD) > 8 else value


def _parting(one: Message | None, other: Message | None) -> int | None:
    if one is None or other is None or one == other:
        return None
    return len(commonprefix([one.text, other.text]))  # noqa: RUF071 (these are not paths)


def _kept(
    said: Sequence[Message], redact: Callable[[str], str], edits: Sequence[int | None] = ()
) -> _Kept:
    """`edits` has, for each message, where a fault changed it."""
    ids, messages = [], {}
    for place, (role, text, name) in enumerate((m.role, m.text, m.name) for m in said):
        text = _excerpt(text, redact, edits[place] if edits else None)
        message = Message(role, text, name and _excerpt(name, redact, None))
        spelled = f"{role}\0{message.name}\0{text}".encode(errors="backslashreplace")
        ids.append(blake2b(spelled, digest_size=6).hexdigest())
        messages[ids[-1]] = message
    return tuple(ids), messages


def _excerpt(text: str, redact: Callable[[str], str], edit: int | None) -> str:
    """Of a long text, its start and its end, or else what surrounds an edit."""
    size = len(text)
    if size <= MAX_MESSAGE_CHARACTERS:
        return redact(text)
    spans = [(0, _HEAD), (size - _TAIL, size)]
    if edit is not None:
        spans = [(max(0, edit - _AROUND_AN_EDIT), min(size, edit + _AROUND_AN_EDIT))]
    pieces, done = [], 0
    for start, end in spans:
        low, high = max(0, start - _MARGIN), min(size, end + _MARGIN)
        wider = redact(text[low:high])
        pieces += [_notice(start - done), wider[start - low : max(0, len(wider) - (high - end))]]
        done = end
    return "\n".join(filter(None, (*pieces, _notice(size - done))))


def _notice(characters: int) -> str:
    """Rounded, so that prompts which differ only in what is cut are stored once."""
    rounded = round(characters, 2 - len(str(characters)))
    return f"[… about {rounded:,} characters left out …]" if characters else ""
