"""Masks secrets in reports and in what we print."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from itertools import pairwise
from threading import Lock
from typing import Any

from agentic_chaos.support.redact import finder
from agentic_chaos.support.redact.finder import Headers, Sent
from agentic_chaos.support.redact.formats import by_format
from agentic_chaos.support.redact.names import in_place, is_secret_variable
from agentic_chaos.support.redact.origins import Origins
from agentic_chaos.support.redact.places import replace_places
from agentic_chaos.support.redact.replacer import Replacer
from agentic_chaos.support.redact.unseen import Unseen
from agentic_chaos.support.redact.values import MASK, Secret, is_distinctive

# Of each kind, so that fresh ids and signatures without end crowd out no password. Past it, a
# secret is still masked by its place or its format.
MAX_KNOWN_SECRETS = 10_000
# These may be plain data, which a recording needs and a report can do without.
_DOUBTFUL = re.compile(r"([?&](?:key|token|secret|sig|signature)=)[^&\s\"'#\\]+", re.IGNORECASE)
_LITERAL = re.compile(
    r"""((?:[=,]|\bor|\?\?|\|\|)[ (\[]*[br]?(["'`]))([^\s"'`{][^"'`{]{4,}[^\s"'`{])(?=\2)"""
)
_NAME = re.compile(r"(?!or\b)\b\w+")


class Redactor:
    """Masks secrets by their place and their format, and known ones wherever they appear."""

    def __init__(self, environment: Mapping[str, str | None] | None = None) -> None:
        self._known: dict[str, Secret] = {}
        self._counts: Counter[str] = Counter()
        self._masks = Replacer()
        self._origins = Origins()
        self._unseen = Unseen()
        self._lock = Lock()
        self.learn_environment(os.environ if environment is None else environment)

    @property
    def known(self) -> list[Secret]:
        return list(self._known.values())

    def learn(self, values: Iterable[str]) -> None:
        self._add(Secret(value, "password") for value in values)

    def learn_environment(self, environment: Mapping[str, str | None]) -> None:
        self._add(finder.in_variables(environment))

    def learn_carried(self, text: str) -> None:
        """Learn the secrets in a URL or command line."""
        self._add(finder.in_text(text))

    def learn_assigned(self, command: Iterable[str]) -> None:
        """Learn the secrets that a command gives to its flags and variables."""
        self._add(finder.in_command(command))

    def take_as_data(self, texts: Iterable[str]) -> None:
        """Their opaque words will not be secrets by origin alone."""
        self._origins.note(*texts)

    def learn_request(self, request: Sent, body: bytes) -> None:
        """`body` is decoded. The replies that came before it must have been learnt."""
        if self._unseen.is_new(request.url, body, *map(tuple, request.headers)):
            body = self._unseen.rest_of(body)
            self._add(finder.in_request(request, body))
            self._add(self._origins.brought(request, body, self._masks))

    def learn_reply(self, request: Sent, headers: Headers, body: bytes) -> None:
        if self._unseen.is_new(body, request.url, *map(tuple, headers)):
            self._origins.note_reply(headers, body)
            self._add(finder.in_reply(request, headers, body))

    def text(self, text: str) -> str:
        text = replace_places(self._masks.replace(text), lambda place: MASK)
        text, tokens = _DOUBTFUL.sub(rf"\1{MASK}", text), Replacer()
        for token in by_format(text):
            tokens.add(token, MASK, respell=False)
        return tokens.replace(text)

    def sent(self, text: str) -> str:
        """Part of a request that may not have been learnt. Its secrets by origin go too."""
        text, guesses = self.text(text), Replacer()
        for word in self._origins.unexplained(text):
            guesses.add(word, MASK, respell=False)
        return guesses.replace(text)

    def code(self, line: str) -> str:
        """A line of source, in which a type or a call may stand between a name and its secret."""

        def masked(literal: re.Match[str]) -> str:
            names = _NAME.findall(line[: literal.start()].rpartition(",")[2])[-2:]
            is_secret = any(is_secret_variable(name, literal[3]) for name in names)
            return literal[1] + MASK if is_secret else literal[0]

        return self.text(_LITERAL.sub(masked, line))

    def words(self, command: Iterable[str]) -> list[str]:
        """A command line, in which a secret may follow its flag or its variable's name."""
        words = list(command)
        self.learn_assigned(words)
        return [
            MASK if finder.after_flag(before, word) else self.text(word)
            for before, word in pairwise(["", *words])
        ]

    def json(self, value: Any) -> Any:
        """A copy of a JSON-like value with every string redacted."""
        if isinstance(value, str):
            return self.text(value)
        if isinstance(value, dict):
            return {
                name: MASK
                if isinstance(item, str) and in_place(str(name), item, "field")
                else self.json(item)
                for name, item in value.items()
            }
        if isinstance(value, list | tuple):
            return [self.json(item) for item in value]
        return value

    def _add(self, secrets: Iterable[Secret]) -> None:
        for secret in secrets:
            known = self._known.get(secret.value)
            if known and (known.kind != "guess" or secret.kind == "guess"):
                continue
            with self._lock:
                if is_distinctive(secret.value) and self._counts[secret.kind] < MAX_KNOWN_SECRETS:
                    self._counts[secret.kind] += 1
                    self._known[secret.value] = secret
                    self._masks.add(secret.value, MASK, respell=False)
