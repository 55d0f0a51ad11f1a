"""Collects the secrets of an agent: by their place, their format or the name of their variable."""

import re
from base64 import b64decode
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import pairwise
from typing import Protocol
from urllib.parse import quote, unquote

from agentic_chaos.support.redact.formats import by_format
from agentic_chaos.support.redact.names import in_place, is_secret_variable
from agentic_chaos.support.redact.places import places, unescaped
from agentic_chaos.support.redact.values import (
    Secret,
    is_distinctive,
    is_mixed,
    is_opaque,
    opaque_words,
)

Headers = Iterable[tuple[str, str]]

_ASSIGNMENT = re.compile(r"""(?<![\w-])([\w-]+)=(?:'([^']*)'|"([^"]*)"|([^\s;&|]*))""")
HOST = re.compile(r"\A\w+://(?:[^/@]*@)?([^/?]*)")
_SESSION = re.compile(r"sid|sess|auth|token|jwt|csrf|xsrf|login|remember", re.IGNORECASE)
_NO_CREDENTIAL = re.compile(r"\Aif-|trace|idempot|(?<!session-)id\Z|version|md5|sha", re.IGNORECASE)
# Key Vault, Google's Secret Manager, Kubernetes, Vault, and AWS by its X-Amz-Target.
_STORE = re.compile(r"/secrets/|/v1/(?:secret|kv)/|secretsmanager\.\w*Get")
_STORED = re.compile(r'"([\w.-]+)\\?"\s*:\s*\\?"((?:[^"\\]|\\\\?[u/])+)\\?"')
_ABOUT_THE_STORED = re.compile(
    r"(?:id|arn|name|host|port|engine|user|url|uri|region|endpoint|type|kind|version|time|stamp"
    r"|date|level|namespace|identifier|database|status|state|description|owner)\Z",
    re.IGNORECASE,
)


class Sent(Protocol):
    @property
    def url(self) -> str: ...

    @property
    def headers(self) -> Headers: ...


def in_text(text: str, *, store: bool = False) -> Iterator[Secret]:
    yield from (place.secret for place in places(text, store=store))
    yield from (Secret(value, "token") for value in by_format(text))


def in_request(request: Sent, body: bytes) -> Iterator[Secret]:
    yield from in_headers(request.headers)
    # Whatever a service calls it, a random value that must come back in a header lets one in.
    own = (value for name, value in request.headers if not _NO_CREDENTIAL.search(name))
    yield from (Secret(value, "guess") for value in own if is_opaque(value))
    yield from in_text(request.url)
    yield from in_text(readable(body))


def in_reply(request: Sent, headers: Headers, body: bytes) -> Iterator[Secret]:
    target = [value for name, value in request.headers if name.lower() == "x-amz-target"]
    store = any(map(_STORE.search, (request.url, *target))) or b'"SecureString"' in body
    yield from in_headers(headers)
    yield from _in_a_store(readable(body)) if store else in_text(readable(body))


def in_headers(headers: Headers) -> Iterator[Secret]:
    for name, value in headers:
        if name.lower() in ("cookie", "set-cookie"):
            yield from _cookies(value.split(";")[: 1 if name.lower() == "set-cookie" else None])
            continue
        scheme, _, credential = value.rpartition(" ")
        if scheme.lower() == "basic":
            user, _, password = _from_base64(credential).partition(":")
            yield Secret(password or user, "password", "basic")
        if secret := in_place(name, credential, "parameter"):
            yield secret._replace(kind="password") if scheme.lower() == "basic" else secret
        yield from in_text(value)


def in_variables(environment: Mapping[str, str | None]) -> Iterator[Secret]:
    for name, value in environment.items():
        if value and is_secret_variable(name, value):
            yield Secret(value.strip(), "variable", name)
        if value and "://" in value and re.search("HOOK|DSN", name.upper()):
            yield from _in_a_secret_url(value)
        yield from in_text(value or "")


def in_command(command: Iterable[str]) -> Iterator[Secret]:
    """A secret may follow its flag, or be set by `NAME=value`, inside a shell's command too."""
    for before, word in pairwise(["", *command]):
        assigned = [(name, "".join(rest)) for name, *rest in _ASSIGNMENT.findall(word)]
        if before not in ("-c", "--check"):
            assigned.append(word.partition("=")[::2])
        for name, value in assigned:
            if not name.startswith("-") and is_secret_variable(name, value):
                yield Secret(value, "password", name)
        if secret := after_flag(before, word):
            yield secret
        yield from in_text(word)


def after_flag(flag: str, word: str) -> Secret | None:
    is_flag = flag.startswith("--") and "=" not in flag and not word.startswith("--")
    return in_place(flag, word, "parameter") if is_flag else None


def _cookies(pairs: Iterable[str]) -> Iterator[Secret]:
    for name, _, written in (pair.strip().partition("=") for pair in pairs):
        value = written.strip('"')
        if (len(value) >= 12 and is_mixed(value)) or is_opaque(value) or _SESSION.search(name):
            plain = unquote(value)
            value = plain if value in (quote(plain), quote(plain, safe="")) else value
            if is_distinctive(value):
                yield Secret(value, "token" if len(value) >= 16 else "password", "cookie")


def _in_a_store(text: str) -> Iterator[Secret]:
    """Whatever a secret store says is secret. JSON and URLs are taken apart, to stay such."""
    stored = (
        Secret(unescaped(value, 2), "password", name)
        for name, value in _STORED.findall(text)
        if is_distinctive(value) and not _ABOUT_THE_STORED.search(name)
    )
    for secret in (*in_text(text, store=True), *stored):
        # Its base64 is one of a value's spellings, so the stand-in will decode too.
        decoded = _from_base64(secret.value)
        value = decoded if is_distinctive(decoded) else secret.value
        if HOST.match(value):  # The agent must still reach that host.
            yield from _in_a_secret_url(value)
        else:
            yield secret._replace(value=value)


def _in_a_secret_url(url: str) -> Iterator[Secret]:
    yield from in_text(url)
    yield from (Secret(word, "token") for word in opaque_words(HOST.sub("", url).replace("/", " ")))


def _from_base64(text: str) -> str:
    with suppress(ValueError):
        decoded = b64decode(text, validate=True).decode()
        return decoded if decoded.strip().isprintable() else ""
    return ""


def readable(body: bytes) -> str:
    """Without its zeros, UTF-16 reads as ASCII."""
    return body.decode(errors="surrogateescape").replace("\0", "")
