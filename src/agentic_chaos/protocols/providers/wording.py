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
_WORD = r"\b[^\W\d_]{2,}\b"
_PROPER_NAME = r"[A-Z]\w*(?: [A-Z]\w*)+"
# A program may run these, and one more word would break them.
_RUN_AS_GIVEN = re.compile(r"command|cmd|quer|sql|code|script|expr|path|file|patch|diff", re.I)
_CODE = re.compile(
    r"```|\s--?[a-z]|\|\s|&&|\w=|\w\(.*\)|\A\s*(?:select\b.*\bfrom|insert into|delete from"
    r"|update \w+ set|(?:create|drop|alter) table)\b",
    re.IGNORECASE,
)


def is_free_text(name: str, text: str) -> bool:
    """Whether `text`, in a field called `name`, is prose that could be put in other words."""
    several = len(re.findall(_WORD, text[:400])) > 1 and re.search(r"\S\s+\S", text)
    if not (several or re.search(f"{_UNSPACED}{{6}}", text)):
        return False
    is_run = any(map(_RUN_AS_GIVEN.match, re.findall("[A-Z]?[a-z]+|[A-Z]+", name)))
    return not (is_run or re.fullmatch(_PROPER_NAME, text) or _CODE.search(text))


def reworded(text: str, serial: int) -> str:
    """`text` with one more word. That stands early, since programs cut memos short."""
    rounds, place = divmod(serial, len(_ASIDES))
    aside = " ".join([_ASIDES[place]] * (rounds + 1))
    return re.sub(rf"(?<=\w)[,:!.]?[ \t]+|{_UNSPACED}{{2}}|\Z", rf"\g<0>{aside} ", text, count=1)


def with_strings(reply: ModelReply, change: Callable[[str, str], str]) -> ModelReply:
    """`change` gets each string of the text and the arguments, after its field's name."""

    def walk(name: str, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: walk(key, item) for key, item in value.items()}
        if isinstance(value, list):
            return [walk(name, item) for item in value]
        return change(name, value) if isinstance(value, str) else value

    def edit(text: str) -> str:
        value = loads(text)
        if not isinstance(value, dict | list):
            return text and change("", text)
        changed = walk("", value)
        return text if changed == value else spell(changed)

    calls = tuple(call._replace(arguments=edit(call.arguments)) for call in reply.tool_calls)
    return reply._replace(text=edit(reply.text), tool_calls=calls)
