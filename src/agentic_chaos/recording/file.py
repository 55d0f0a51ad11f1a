"""A clean run's traffic, and the file that keeps it: a header line, then one line for each call."""

import json
import time
from base64 import b64decode, b64encode
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Annotated, Any, Literal, NamedTuple
from urllib.parse import urlsplit

from pydantic import Field, TypeAdapter

from agentic_chaos.chaos.attempt import read_reply
from agentic_chaos.protocols.call import Call
from agentic_chaos.protocols.classify import Classifier
from agentic_chaos.protocols.http import Request, Response, unframed
from agentic_chaos.protocols.identity import OPERATION_HEADERS
from agentic_chaos.protocols.json_data import Json
from agentic_chaos.support.errors import UsageError, first_problem
from agentic_chaos.support.files import StrPath, check_format, parse_json, read_text, write_whole
from agentic_chaos.support.redact import MASK, Redactor

FORMAT = 1
KIND = "agentic-chaos recording"

# The only request headers that matching and classifying read. The rest are not worth the risk.
_KEPT_HEADERS = ("content-type", "mcp-protocol-version", *OPERATION_HEADERS)
_HEADER_FIELDS = (
    *("stdout", "seconds", "effects", "credentials", "options", "proxied", "commands"),
    *("contained", "earlier_files", "stdin", "noise"),
)
_PORTS = {"http": 80, "https": 443}

Seconds = Annotated[float, Field(ge=0, allow_inf_nan=False)]

Failure = Literal["refused", "unresolved", "dropped", "timeout"]


class Entry(NamedTuple):
    request: Request
    response: Response | None
    """None if no reply began."""
    started: Seconds = 0.0
    ended: Seconds = 0.0
    after_doubt: bool = False
    """A read made to learn whether a write had landed."""
    coding: str = ""
    """The Content-Encoding that the reply came in."""
    failure: Failure | None = None
    """Why the reply did not come, or broke off."""

    @property
    def succeeded(self) -> bool:
        return self.response is not None and self.response.status < 400

    @classmethod
    def of(cls, call: Call, response: Response | None, **timing: Any) -> "Entry":
        sent = call.request
        decoded = sent._replace(headers=unframed(sent.headers), body=call.body or sent.body)
        return cls(decoded, response, **timing)


class Recording(NamedTuple):
    entries: tuple[Entry, ...]
    """The clean run's requests in the order sent, housekeeping included."""
    stdout: str
    seconds: Seconds
    finished_at: float
    """When it was made, by this machine's clock; for a file, when it was read."""
    effects: tuple[str, ...] = ()
    """Its work that was not HTTP."""
    credentials: tuple[str, ...] = ()
    """The names of the variables whose values its requests carried."""
    extras: tuple[Entry, ...] = ()
    """What trials asked that the clean run had not."""
    stored: bool = False
    """It has been redacted."""
    options: tuple[str, ...] = ()
    """The flags that it was made with, without their values."""
    proxied: tuple[str, ...] | None = None
    """The variables that led to a proxy. None if the file does not say."""
    commands: tuple[tuple[str, ...], ...] = ()
    """The command that it was made from, and any other that has been searched with it."""
    contained: tuple[str, ...] = ()
    """Its work that only a sandbox keeps a trial from doing again."""
    earlier_files: str | None = None
    """The name under which the sandbox keeps the files as they were before it."""
    stand_ins: tuple[str, ...] = (MASK,)
    """The texts that stand where it had secrets."""
    stdin: str = ""
    """Its piped input. Bytes that are not UTF-8 are lone surrogates."""
    noise: tuple[tuple[int, int, tuple[int, ...]], ...] = ()
    """What its own replays sent otherwise: an entry, a field of it, and places in that field."""

    def origins(self) -> frozenset[tuple[str, int]]:
        """The hosts and ports that it called."""
        found = set()
        for each in (*self.entries, *self.extras):
            with suppress(ValueError, KeyError):  # It was redacted, or is not on a network.
                url = urlsplit(each.request.url)
                found.add((url.hostname or "", url.port or _PORTS[url.scheme]))
        return frozenset(found)

    def redacted(self, redactor: Redactor) -> "Recording":
        classifier = Classifier()
        return self._replace(
            entries=tuple(redact_entry(each, redactor, classifier) for each in self.entries),
            extras=tuple(redact_entry(each, redactor, classifier) for each in self.extras),
            stdout=redactor.text(self.stdout),
            stdin=redactor.text(self.stdin),
            effects=tuple(map(redactor.text, self.effects)),
            contained=tuple(map(redactor.text, self.contained)),
            commands=tuple(tuple(redactor.words(command)) for command in self.commands),
            stored=True,
        )

    def save(self, path: StrPath, redactor: Redactor) -> None:
        lines = (json.dumps(line) + "\n" for line in self.redacted(redactor)._lines())
        write_whole(path, lines, private=True)

    @classmethod
    def load(cls, path: StrPath) -> "Recording":
        return cls.parse(read_text(path, "recording"), f"The recording {path}")

    @classmethod
    def parse(cls, text: str, source: str) -> "Recording":
        lines = [(n, line) for n, line in enumerate(text.split("\n"), 1) if line.strip()]
        if not lines:
            raise UsageError(f"{source} is empty.")
        if KIND not in lines[0][1]:
            raise UsageError(f"{source} is not one: give a recording.jsonl that explore wrote.")
        head, *rest = (parse_json(line, f"{source}, line {n},") for n, line in lines)
        try:
            check_format(head["format"], FORMAT, source)
            clean, total = head["entries"], head["entries"] + head["extras"]
            if len(rest) != total:
                has = f"it has {len(rest)} calls, and should have {total}"
                raise UsageError(f"{source} is cut short or edited: {has}.")
            entries = [_with_bodies(line, _read_body) for line in rest]
            fields = {name: head[name] for name in _HEADER_FIELDS if name in head}
            fields |= {"entries": entries[:clean], "extras": entries[clean:]}
            return TypeAdapter(cls).validate_python(
                fields | {"stored": True, "finished_at": time.time()}
            )
        except UsageError:
            raise
        except (KeyError, TypeError, ValueError) as error:
            problem = f"{error} is missing" if isinstance(error, KeyError) else first_problem(error)
            raise UsageError(f"{source} is damaged: {problem}.") from error

    def _lines(self) -> Iterator[Json]:
        counts = {"entries": len(self.entries), "extras": len(self.extras)}
        kept = {name: getattr(self, name) for name in _HEADER_FIELDS}
        yield {"kind": KIND, "format": FORMAT, **counts, **kept}
        for entry in (*self.entries, *self.extras):
            request, response = entry.request._asdict(), entry.response and entry.response._asdict()
            line = entry._asdict() | {"request": request, "response": response}
            yield _with_bodies(line, _write_body)


def redact_entry(entry: Entry, redactor: Redactor, classifier: Classifier) -> Entry:
    request, response = entry.request, entry.response
    if response is not None:
        response = _redact_stream(classifier.classify(request), response, redactor)
        response = Response(
            response.status, redactor.headers(response.headers), redactor.body(response.body)
        )
    request = request._replace(
        url=redactor.text(request.url),
        headers=[pair for pair in request.headers if pair[0].lower() in _KEPT_HEADERS],
        body=redactor.body(request.body),
    )
    return entry._replace(request=request, response=response)


def _redact_stream(call: Call, response: Response, redactor: Redactor) -> Response:
    """A stream can spell a secret out over several events."""
    reply = read_reply(call, response) if call.framing.recognises(response.headers) else None
    if reply is None or call.dialect is None:
        return response
    calls = tuple(c._replace(arguments=redactor.text(c.arguments)) for c in reply.tool_calls)
    clean = reply._replace(text=redactor.text(reply.text), tool_calls=calls)
    return response if clean == reply else call.dialect.rewrite(response, clean)


def _write_body(body: bytes) -> str | Json:
    try:
        return body.decode()
    except UnicodeDecodeError:
        return {"base64": b64encode(body).decode()}


def _read_body(stored: Any) -> bytes:
    return stored.encode() if isinstance(stored, str) else b64decode(stored["base64"])


def _with_bodies(line: Json, convert: Callable[[Any], Any]) -> Json:
    messages = {name: line[name] for name in ("request", "response") if line[name] is not None}
    return line | {name: each | {"body": convert(each["body"])} for name, each in messages.items()}
