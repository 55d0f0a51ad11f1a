"""The words that a model chooses for itself, for the stand-in and the offline model."""

import re
from collections.abc import Callable
from typing import Any

from agentic_chaos.protocols.json_data import loads, spell
from agentic_chaos.protocols.providers.conversation import ModelReply

APOLOGY_OPENING = "Sorry, I could not finish"
APOLOGY = f"{APOLOGY_OPENING} this task, because one of its steps kept failing."

_ASIDES = ("again", "also", "now", "indeed", "still", "here", "thus")
_UNSPACED = "[\u0e00-\u109f\u1780-\u17ff\u3040-\u9fff]"
_READ_CHARACTERS = 1000
_WORD = re.compile(r"\W?[^\W\d_]{2,}(?:['’(-]\w+)?\W{0,2}")  # noqa: RUF001
_SIGN_OF_CODE = re.compile(r"[={}_]|\w\(")
_PROPER_NAME = r"[A-Z]\w*(?: [A-Z]\w*)+"
# A program may run these, and one more word would break them.
_RUN_AS_GIVEN = re.compile(r"command|cmd|quer|sql|code|script|expr|path|file|patch|diff", re.I)
_FOR_PROSE = re.compile(
    r"memo|note|subject|title|desc|reason|message|body|comment|summary|text|content", re.IGNORECASE
)
_CODE = re.compile(
    r"\A\s*(?:```|select\b.*\bfrom|insert into|delete from|update \w+ set"
    r"|(?:create|drop|alter) table|[a-z][\w./-]* (?:\S+ ){0,3}(?:--?[a-z]|[|>&]))",
    re.IGNORECASE | re.DOTALL,
)


def is_free_text(name: str, text: str) -> bool:
    """Whether `text`, in a field called `name`, is prose that could be put in other words."""
    if re.search(f"{_UNSPACED}{{6}}", text[:_READ_CHARACTERS]):
        return True
    tokens = text[:_READ_CHARACTERS].split()
    words = sum(bool(_WORD.fullmatch(token)) for token in tokens)
    signs = sum(bool(_SIGN_OF_CODE.search(token)) for token in tokens)
    if words < 2 or 2 * signs > words or _CODE.match(text[:_READ_CHARACTERS]):
        return False
    parts = re.findall("[A-Z]?[a-z]+|[A-Z]+", name)
    if any(map(_RUN_AS_GIVEN.match, parts)):
        return False
    return any(map(_FOR_PROSE.match, parts)) or not re.fullmatch(_PROPER_NAME, text)


def reworded(text: str, serial: int) -> str:
    """`text` with one more word. That stands early, since programs cut memos short."""
    rounds, place = divmod(serial, len(_ASIDES))
    aside = " ".join([_ASIDES[place]] * (rounds + 1))
    return re.sub(rf"(?<=\w)[,:!.]?[ \t]+|{_UNSPACED}{{2}}|\Z", rf"\g<0>{aside} ", text, count=1)


def with_strings(reply: ModelReply, change: Callable[[str, str], str]) -> ModelReply:
    return with_values(reply, lambda name, v: change(name, v) if isinstance(v, str) else v)


def with_values(reply: ModelReply, change: Callable[[str, Any], Any]) -> ModelReply:
    """`change` gets each scalar of the text and the arguments, after its field's name."""

    def walk(name: str, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: walk(key, item) for key, item in value.items()}
        if isinstance(value, list):
            return [walk(name, item) for item in value]
        return change(name, value)

    def edit(text: str) -> str:
        value = loads(text)
        if not isinstance(value, dict | list):
            return text and str(change("", text))
        changed = walk("", value)
        return text if changed == value else spell(changed)

    calls = tuple(call._replace(arguments=edit(call.arguments)) for call in reply.tool_calls)
    return reply._replace(text=edit(reply.text), tool_calls=calls)
