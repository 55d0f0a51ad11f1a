"""Whether a write carries a value from a reply that a fault damaged."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import zip_longest
from typing import NamedTuple

from agentic_chaos.chaos.attempt import Attempt, read_reply
from agentic_chaos.protocols.call import Call
from agentic_chaos.protocols.fields import Field, reply_fields, request_fields
from agentic_chaos.protocols.json_data import loads
from agentic_chaos.protocols.providers.conversation import ModelReply
from agentic_chaos.protocols.providers.wording import is_free_text
from agentic_chaos.protocols.retyping import quoted_values
from agentic_chaos.verdict.trace import Taint

# A string, perhaps unfinished, that may be a key; or a bare value.
_JSON_TOKEN = re.compile(r'"((?:[^"\\]|\\.)*)(?:"(\s*:)?|\\?\Z)|([\w.+-]+)')


class _Damage(NamedTuple):
    """One tool call, text or result of a reply: what it said, and what the agent got."""

    true: set[Field]
    got: set[Field]
    prose: bool = False


def taint_of(write: Call, earlier: Sequence[Attempt], meant: Sequence[Call] = ()) -> Taint | None:
    """`meant` has the writes that a run with no fault makes to the same endpoint, if known."""
    sent = _named(request_fields(write))
    for attempt in reversed(earlier):
        if not attempt.damaged or attempt.outcome == "looped" or _is_superseded(attempt, earlier):
            continue
        for damage in _damages(attempt, _values(sent)):
            lost = _values(damage.true) - _values(damage.got)
            carried = _holding(sent, _values(damage.got), damage.prose)
            if not carried or (lost and all(_holding(sent, {v}, damage.prose) for v in lost)):
                continue
            noticeable = attempt.fault is not None and attempt.fault.category != "semantic"
            for other in (_named(request_fields(call)) for call in meant):
                converted = all(_is_number(text) for _, text in sent ^ other)
                if _holding(other - sent, lost, damage.prose) or converted:
                    told = f"{_spelled(sent - other)} in place of {_spelled(other - sent)}"
                    return Taint(attempt.index, noticeable, told)
            certain = noticeable and attempt.call.kind == "model" and _acts_on(damage, sent)
            return Taint(attempt.index, certain, _spelled(carried))
    return None


def misreading_in(
    write: Call, earlier: Sequence[Attempt], meant: Sequence[Call] | None = None
) -> Taint | None:
    """Whether a write took "false" for true, or "100" for text. What it sends must show that.

    Give `meant` for a write that is known to be none of those. Else it must have the true value.
    """
    sent = _named(request_fields(write))
    for attempt in reversed(earlier):
        if not (quoted := retyped_values(attempt)) or _is_superseded(attempt, earlier):
            continue
        others = [_named(request_fields(call)) for call in meant or ()]
        for other in sorted(others, key=lambda each: len(each ^ sent))[:1]:
            # Words that differ may only report the damage.
            certain = not any(is_free_text(*field) for field in sent ^ other)
            told = f"{_spelled(sent - other)} in place of {_spelled(other - sent)}"
            return Taint(attempt.index, certain, told)
        for name, text in quoted if _is_for_spoilt_call(_values(sent), attempt) else ():
            if wrong := {field for field in sent if _is_misread(field, name, text)}:
                return Taint(attempt.index, True, f"{_spelled(wrong)} in place of {name}={text}")
            if (name, text) not in sent and (text.isalpha() or text not in _values(sent)):
                return Taint(attempt.index, False, f"no {name}={text}")
    return None


def retyped_values(attempt: Attempt) -> set[Field]:
    """The booleans and numbers that a fault made strings of in its reply's tool calls."""
    if not (attempt.damaged and attempt.call.dialect):
        return set()
    replies = (read_reply(attempt.call, each) for each in (attempt.served, attempt.delivered))
    true, got = ([loads(c.arguments) for c in (r or ModelReply()).tool_calls] for r in replies)
    return _named(quoted_values(true, got))


def _is_for_spoilt_call(sent: set[str], attempt: Attempt) -> bool:
    """Whether a write is that of the tool call which was changed, to judge by the other values."""
    true, got = (read_reply(attempt.call, each) for each in (attempt.served, attempt.delivered))
    assert true is not None and got is not None
    fits = []
    for call in true.tool_calls:
        values = _values(_arguments(call.arguments))
        fits.append((len(values & sent) or len(values) == 1, call not in got.tool_calls))
    shared, is_spoilt = max(fits)
    return is_spoilt and shared > 0


def _is_misread(sent: Field, name: str, text: str) -> bool:
    if text == "false":
        return sent[0] == name and sent[1].lower() in ("true", "1")
    repeated = re.fullmatch(f"(?:{re.escape(text)}){{3,}}", sent[1])  # As "100" * 100 gives.
    return repeated is not None


def _is_superseded(damaged: Attempt, earlier: Sequence[Attempt]) -> bool:
    """A later, whole reply is what the agent acts on, unless it went to another conversation."""
    return any(
        other.index > damaged.index
        and not (other.errored or other.damaged)
        and (
            other.identity.turns[:1] == damaged.identity.turns[:1] and other.call.dialect
            if damaged.call.dialect
            else other.fingerprint == damaged.fingerprint
        )
        for other in earlier
    )


def _damages(attempt: Attempt, sent: set[str]) -> Iterator[_Damage]:
    call, replies = attempt.call, (attempt.served, attempt.delivered)
    if call.dialect is None:
        said, got = (_named(reply_fields(call, each)) for each in replies)
        yield _Damage(said - got, {field for field in got if field[1] not in _values(said)})
        return
    true, damaged = (read_reply(call, each) or ModelReply() for each in replies)
    if damaged.text.strip() and damaged.text != true.text:
        if damaged.text.lstrip().startswith("{"):
            yield _Damage(_arguments(true.text), _arguments(damaged.text))
        yield _Damage({("", true.text.strip())}, {("", damaged.text.strip())}, prose=True)
    whole = [_arguments(each.arguments) for each in true.tool_calls]
    given = [_arguments(each.arguments) for each in damaged.tool_calls]
    if not any(fields in whole and fields and _values(fields) <= sent for fields in given):
        pairs = zip_longest(whole, given, fillvalue=set[Field]())
        yield from (_Damage(*pair) for pair in pairs if pair[1] not in whole)


def _acts_on(damage: _Damage, sent: set[Field]) -> bool:
    """Whether the write does what the damaged reply asked, as opposed to reporting it."""
    if not _values(damage.got) <= _values(sent):
        return False
    data = {field for field in sent if not field[0].startswith("/")}
    spoilt_names = {name for name, _ in damage.true - damage.got}
    return (
        damage.prose
        or _values(data) <= _values(damage.got)
        or not spoilt_names.isdisjoint(name for name, _ in data)
        or (len(damage.got) > 1 and bool(_values(damage.got) - _values(damage.true)))
    )


def _arguments(text: str) -> set[Field]:
    """What a lenient parser would make of JSON that may be cut short."""
    found, name = [], ""
    for string, colon, bare in _JSON_TOKEN.findall(text):
        if colon:
            name = string
        else:
            found.append((name, bare or loads(f'"{string}"') or string))
    return _named(found)


def _named(fields: Iterable[Field]) -> set[Field]:
    return {
        (path.rpartition(".")[2], re.sub(r"\A(-?\d+)\.0*\Z", r"\1", text.strip()))
        for path, text in fields
        if text.strip()
    }


def _values(fields: Iterable[Field]) -> set[str]:
    return {text for _, text in fields}


def _holding(fields: set[Field], values: set[str], within: bool) -> set[Field]:
    """The fields that are one of `values`. With `within`, text may also be part of one."""
    parts = [value for value in values if within and not _is_number(value)]
    return {(n, text) for n, text in fields if text in values or any(p in text for p in parts)}


def _is_number(text: str) -> bool:
    return isinstance(loads(text), int | float)


def _spelled(fields: set[Field]) -> str:
    return ", ".join(f"{name}={text}" for name, text in sorted(fields)) or "nothing"
