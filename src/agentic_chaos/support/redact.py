"""Removing credentials from whatever we store or show."""

import json
import os
import re
from collections.abc import Iterable, Mapping
from itertools import pairwise
from typing import Any
from urllib.parse import quote, quote_plus

MASK = "[redacted]"
# Shorter values, such as "test" or "true", are too likely to be ordinary words.
MIN_SECRET_LENGTH = 12
# A client that signs each request has no end of one-time values. They are still masked in place.
MAX_KNOWN_SECRETS = 500

_SECRET_NAME = re.compile("key|token|secret|passw", re.IGNORECASE)
_SECRET_HEADER = re.compile(
    "authorization|cookie|(?<!idempotency)[-_]key$|apikey|(?<!page)[-_]token$|secret|passw",
    re.IGNORECASE,
)
_FIELD = (
    r"(?:key|(?:x[-_])?api[-_]?key|(?:access|refresh|auth|id|session|bearer|api)[-_]?token"
    r"|authorization(?:_token)?|(?:client[-_]?)?secret(?:[-_]?key)?|private[-_]?key|password|passwd)"
)
_FIELD_NAME = re.compile(_FIELD, re.IGNORECASE)
_QUERY = rf"(?:{_FIELD}|token|sig|signature|x-amz-(?:signature|credential|security-token))"
_SECRET_PATH = re.compile(_QUERY, re.IGNORECASE)
_SECRET_FLAG = re.compile(f"--{_QUERY}", re.IGNORECASE)
_HEADER_LINE = "(?:authorization|api-key)"
_ASSIGNMENT = re.compile(r"""(?<![\w-])([\w-]+)=(?:'([^']*)'|"([^"]*)"|([^\s;&|]*))""")
# Each pattern's last group is the credential.
_CARRIERS = (
    re.compile(r"(://[^\s/:@\"']{0,256}:)([^\s/@\"']{1,512})(?=@)"),
    re.compile(rf"(://)([^\s/:@\"']{{{MIN_SECRET_LENGTH},512}})(?=:?@)"),  # A token as the user.
    re.compile(rf"({_HEADER_LINE}: ?(?:bearer |basic |token )?)([\w.~+/=-]{{12,}})", re.IGNORECASE),
    re.compile(rf'(; name="{_FIELD}"\r\n\r\n)([^\r]+)', re.IGNORECASE),
    re.compile(rf"([?&]{_QUERY}=)([^&\s\"'#\\]+)", re.IGNORECASE),
    re.compile(rf"(\A{_QUERY}=)([^&\s\"'#\\]+)", re.IGNORECASE),
    re.compile(rf'("{_FIELD}"\s*:\s*")((?:[^"\\]|\\.)+)', re.IGNORECASE),
    re.compile(rf'(\\"{_FIELD}\\"\s*:\s*\\")([^"\\]+)', re.IGNORECASE),
    re.compile(rf"('{_FIELD}': ')([^'\\]+)", re.IGNORECASE),
    re.compile(rf"(--{_QUERY}[= ])([^\s\"']+)", re.IGNORECASE),
)


class Redactor:
    """Masks credentials by where they stand, and known secret values wherever they appear."""

    def __init__(self, environment: Mapping[str, str] | None = None) -> None:
        self._spellings: tuple[str, ...] = ()
        self._known: set[str] = set()
        self.learn_environment(os.environ if environment is None else environment)

    def learn_environment(self, environment: Mapping[str, str | None]) -> None:
        self.learn(value for _, value in secret_variables(environment))

    def learn_headers(self, headers: Iterable[tuple[str, str]]) -> None:
        """Learn the credentials in headers, which may come back in a reply or a traceback."""
        for name, value in headers:
            if _SECRET_HEADER.search(name):
                if "cookie" in name.lower():
                    pairs = value.split(";")[: 1 if name.lower() == "set-cookie" else None]
                    self.learn(pair.partition("=")[2].strip() for pair in pairs)
                else:
                    self.learn(value.split()[-1:])

    def learn_carried(self, text: str) -> None:
        """Learn the credentials in a URL or command line."""
        self.learn(found[2] for carrier in _CARRIERS for found in carrier.finditer(text))

    def learn_assigned(self, command: Iterable[str]) -> None:
        """Learn secrets set by `NAME=value`, as a word of its own or inside a shell's command."""
        for before, word in pairwise(["", *command]):
            if before not in ("-c", "--check"):
                self.learn_environment(dict([word.partition("=")[::2]]))
            for name, *spellings in _ASSIGNMENT.findall(word):
                self.learn_environment({name: "".join(spellings)})

    def learn_fields(self, fields: Iterable[tuple[str, str]]) -> None:
        """Learn a JSON body's secrets, by dotted path. A bare "key" is too often plain data."""
        named = ((path.rpartition(".")[2], value) for path, value in fields)
        self.learn(v for name, v in named if _FIELD_NAME.fullmatch(name) and name.lower() != "key")

    def learn(self, values: Iterable[str]) -> None:
        fresh = {v for v in values if len(v) >= MIN_SECRET_LENGTH and v not in self._known}
        if fresh and len(self._known) < MAX_KNOWN_SECRETS:
            self._known |= fresh
            spellings = {spelling for value in tuple(self._known) for spelling in _spell(value)}
            self._spellings = tuple(sorted(spellings, key=len, reverse=True))

    def names_secret(self, path: str) -> bool:
        """Whether a query or JSON field, given as its dotted path, holds a credential."""
        return bool(_SECRET_PATH.fullmatch(path.rpartition(".")[2]))

    def text(self, text: str) -> str:
        for spelling in self._spellings:
            text = text.replace(spelling, MASK)
        for carrier in _CARRIERS:
            text = carrier.sub(rf"\1{MASK}", text)
        return text

    def words(self, command: Iterable[str]) -> list[str]:
        """A command line, in which a credential may follow its flag or its variable's name."""
        words = list(command)
        self.learn_assigned(words)
        return [
            MASK if _SECRET_FLAG.fullmatch(before) else self.text(word)
            for before, word in pairwise(["", *words])
        ]

    def body(self, body: bytes) -> bytes:
        text = self.text(body.decode(errors="surrogateescape"))
        if "\0" in text:  # UTF-16, in either byte order.
            for spelling in self._spellings:
                text = text.replace("\0".join(spelling), "\0".join(MASK))
        return text.encode(errors="surrogateescape")

    def headers(self, headers: Iterable[tuple[str, str]]) -> list[tuple[str, str]]:
        return [(n, MASK if _SECRET_HEADER.search(n) else self.text(v)) for n, v in headers]

    def json(self, value: Any) -> Any:
        """A copy of a JSON-like value with every string redacted."""
        if isinstance(value, str):
            return self.text(value)
        if isinstance(value, dict):
            return {
                name: MASK
                if isinstance(item, str) and _FIELD_NAME.fullmatch(str(name))
                else self.json(item)
                for name, item in value.items()
            }
        if isinstance(value, list | tuple):
            return [self.json(item) for item in value]
        return value


def secret_variables(environment: Mapping[str, str | None]) -> list[tuple[str, str]]:
    return [(name, v) for name, v in environment.items() if v and _SECRET_NAME.search(name)]


def _spell(value: str) -> set[str]:
    in_json = json.dumps(value)[1:-1]
    raw = value.encode(errors="surrogateescape")
    return {value, in_json, json.dumps(in_json)[1:-1], quote(raw, safe=""), quote_plus(raw)}
