"""Finds secrets by where they stand in a text: JSON, XML, a URL, a form, a command or a log."""

import html
import json
import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple
from urllib.parse import quote, unquote, unquote_plus

from agentic_chaos.support.redact.names import (
    ENDINGS,
    Setting,
    in_place,
    is_secret_variable,
    spaced,
)
from agentic_chaos.support.redact.values import MASK, Secret, is_distinctive

_MAX_NAME = 64
_LONG_VALUE = 256
# The end of a name, and what leads from there to its value.
_LEAD = re.compile(
    rf"(?:{ENDINGS})(?P<lead>(?:\\{{0,7}}[\"'])?\s?[:=]\s{{0,8}}(?P<quote>\\{{0,7}}[\"'])"
    r"|\"\r\n\r\n|[=> ]|: ?)(?:(?:bearer|basic|token) )?"
)
_NAME = re.compile(r"[\w-]*", re.ASCII)
_BARE = re.compile(r"[^&\s\"'#\\;<>]+")
_STRING = re.compile(r'(?:[^"\\\n]|\\.)*')
_FORM_PART = '"\r\n\r\n'
_VALUE_AFTER = {">": re.compile(r"[^<]*"), _FORM_PART: re.compile(r"[^\r]*")}
_USER = re.compile(r"://([^\s/:@\"']{0,256})(?::([^\s/@\"']{0,512}))?@")
# A setting whose name is a value too, as in Kubernetes, ECS and .NET.
_NAME_AND_VALUE = re.compile(
    r"""(?:[Nn]ame|[Kk]ey)[\\"]{0,4} ?[:=][\\" ]{0,5}([\w.-]{1,64})(?:[\\",\s]|(?<=\\)n){1,32}"""
    r"""[Vv]alue[\\"]{0,4} ?[:=][\\" ]{0,5}([^\\"\s]{1,256})"""
)
_IN_A_COMMAND = re.compile(
    r"(?:curl [^\n|;]{0,200}?(?:-u|--user) [\w.@-]{1,64}:|mysql\w{0,8} [^\n|;]{0,200}?(?<= )-p)"
    r"""([^\s"'\\;]{1,256})"""
)
_LINE_START = re.compile(r"(?:\A|\n|\\n)[ -]*\Z")
_LAST_WORD = re.compile(r"[\w.!@%^*+~-]+\r?(?:\Z|\n|\\n)")


class Place(NamedTuple):
    start: int
    end: int
    secret: Secret
    spell: Callable[[str], str] = str
    """Writes another value as this place needs it."""


def places(text: str, *, store: bool = False) -> Iterator[Place]:
    """`store` says that the text is the reply of a secret store."""
    for user in _USER.finditer(text):
        part = 2 if user[2] else 1  # A token may stand as the user.
        if user[part] != MASK and (part == 2 or is_distinctive(user[1])):
            secret = Secret(unquote(user[part]), "password", "url")
            yield Place(*user.span(part), secret, _for_a_url)
    for found in _NAME_AND_VALUE.finditer(text) if "alue" in text else ():
        if is_secret_variable(found[1], found[2]) and in_place("secret", found[2], "parameter"):
            yield Place(*found.span(2), Secret(found[2], "password", spaced(found[1])))
    for found in _IN_A_COMMAND.finditer(text) if " -" in text else ():
        if password := in_place("password", found[1], "parameter"):
            yield Place(*found.span(1), password)
    resume = 0
    # No other letter changes its length in lower case.
    for lead in _LEAD.finditer(text.replace("\u0130", "I").lower()):
        if lead.start() >= resume and (end := _end_of_value(text, lead)) > lead.end():
            # Reading a long value again for each name inside it would take quadratic time.
            resume = end if end - lead.end() > _LONG_VALUE and not lead["quote"] else 0
            if place := _place(text, lead, end, "store" if store else "field"):
                yield place


def replace_places(
    text: str, replacement: Callable[[Place], str | None], *, store: bool = False
) -> str:
    pieces, done = [], 0
    for place in sorted(places(text, store=store), key=lambda place: place.start):
        if place.start >= done and (new := replacement(place)) is not None:
            pieces += [text[done : place.start], new]
            done = place.end
    return "".join([*pieces, text[done:]])


def _end_of_value(text: str, found: re.Match[str]) -> int:
    mark, start = found["quote"], found.end()
    if mark and mark != '"':
        return text.find(mark, start)
    value = (_STRING if mark else _VALUE_AFTER.get(found["lead"], _BARE)).match(text, start)
    return value.end() if value else start


def _place(text: str, found: re.Match[str], end: int, setting: Setting) -> Place | None:
    lead, mark, start, name_end = found["lead"], found["quote"], found.end(), found.start("lead")
    name = _NAME.findall(text[max(0, name_end - _MAX_NAME) : name_end][::-1])[0][::-1]
    before = text[max(0, name_end - len(name) - 1) : name_end - len(name)]
    is_flag, value = name.startswith("--"), text[start:end]
    spell: Callable[[str], str] = str
    if mark:
        if mark.endswith('"'):
            depth = len(mark).bit_length()
            value, spell = unescaped(value, depth), partial(_escaped, depth=depth)
        if before not in ('"', "'"):
            setting = "parameter" if is_flag else "prose"
    elif lead == ">":
        if not text.startswith("</", end):
            return None
        value, spell = html.unescape(value), html.escape
    elif lead == "=" and before in ("?", "&", ""):
        # A plus is a space in a form, unless it was base64 that nobody encoded.
        decode = unquote if len(value) >= 32 else unquote_plus
        value, spell, setting = decode(value), _for_a_url, "parameter"
    elif lead == " " and not is_flag:
        return None
    elif lead != _FORM_PART:
        has_scheme = found.end("lead") < start
        opening = text[max(0, name_end - len(name) - _MAX_NAME) : name_end - len(name)]
        is_yaml = lead == ": " and _LINE_START.search(opening) and _LAST_WORD.match(text, start)
        if is_flag or has_scheme or before + lead == ";=":
            setting = "parameter"
        elif not (is_yaml and is_distinctive(value)):
            setting = "prose"
    secret = None if value.startswith("--") else in_place(name, value, setting)
    return Place(start, end, secret, spell) if secret else None


def unescaped(value: str, depth: int) -> str:
    try:
        for _ in range(depth if "\\" in value else 0):
            value = json.loads(f'"{value}"')
    except ValueError:
        pass  # It was source code, or a log.
    return value


def _escaped(value: str, depth: int) -> str:
    for _ in range(depth):
        value = json.dumps(value)[1:-1]
    return value


def _for_a_url(value: str) -> str:
    return quote(value, safe="", errors="surrogateescape")
