"""A clean run's traffic, and the file that keeps it: a header line, then one line for each call."""

import json
import time
from base64 import b64decode, b64encode
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Annotated, Any, Literal, NamedTuple
from urllib.parse import urlsplit

from pydantic import Field, TypeAdapter

from agentic_chaos.protocols.call import Call
from agentic_chaos.protocols.http import Request, Response, unframed
from agentic_chaos.protocols.json_data import Json
from agentic_chaos.support.errors import UsageError, first_problem
from agentic_chaos.support.files import StrPath, check_format, parse_json, read_text, write_whole
from agentic_chaos.support.redact import MASK

FORMAT = 2
KIND = "agentic-chaos recording"

_HEADER_FIELDS = (
    *("stdout", "seconds", "effects", "credentials", "options", "proxied", "commands"),
    *("contained", "earlier_files", "stdin", "noise", "stand_ins", "variables", "places"),
    "fallbacks",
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
    test: str = ""
    """In a suite, the test that made it. Empty for what all tests share."""
    first_needed_by: str = ""
    """For a shared call to a model, the test that had its fixture run."""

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
    """Its secrets have been taken out."""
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
    """The texts that stand where it had secrets. Format 1 has one for them all."""
    variables: tuple[tuple[str, str], ...] = ()
    """The variables that held its secrets, each with its value in stand-ins."""
    places: tuple[tuple[str, str], ...] = ()
    """The passwords that the agent sent: the name of a field or header, and the stand-in."""
    stdin: str = ""
    """Its piped input. Bytes that are not UTF-8 are lone surrogates."""
    noise: tuple[tuple[int, int, tuple[int, ...]], ...] = ()
    """What its own replays sent otherwise: an entry, a field of it, and places in that field."""
    fallbacks: tuple[str, ...] = ()
    """Schedules under which a search saw the agent fall back. `replay` compares with them."""

    def origins(self) -> frozenset[tuple[str, int]]:
        """The hosts and ports that it called."""
        found = set()
        for each in (*self.entries, *self.extras):
            with suppress(ValueError, KeyError):  # It was masked, or is not on a network.
                url = urlsplit(each.request.url)
                found.add((url.hostname or "", url.port or _PORTS[url.scheme]))
        return frozenset(found)

    def tests(self) -> list[str]:
        names = (each.test or each.first_needed_by for each in self.entries)
        return list(dict.fromkeys(filter(None, names)))

    def save(self, path: StrPath) -> None:
        assert self.stored, "it still holds its secrets"
        write_whole(path, (json.dumps(line) + "\n" for line in self._lines()), private=True)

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
            for entry in entries:
                entry["request"].pop("origin", None)  # Format 1 has it in place of `stack`.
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
