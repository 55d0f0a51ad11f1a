"""A clean run's traffic, and the file that keeps it: a header line, then one line for each call."""

import json
from base64 import b64decode, b64encode
from collections.abc import Iterator
from typing import Any, NamedTuple

from agentic_chaos.chaos.attempt import read_reply
from agentic_chaos.protocols.call import Call
from agentic_chaos.protocols.classify import Classifier
from agentic_chaos.protocols.http import Headers, Request, Response, unframed
from agentic_chaos.protocols.json_data import Json
from agentic_chaos.support.errors import UsageError
from agentic_chaos.support.files import StrPath, check_format, parse_json, read_text, write_whole
from agentic_chaos.support.redact import Redactor

FORMAT = 1
KIND = "agentic-chaos recording"

# The only request headers that matching reads. The rest are not worth the risk of keeping.
_KEPT_HEADERS = ("content-type", "mcp-protocol-version")
_HEADER_FIELDS = ("stdout", "seconds", "effects", "credentials", "options", "proxied")


class Entry(NamedTuple):
    request: Request
    response: Response | None
    """None if the call failed."""
    started: float = 0.0
    ended: float = 0.0
    after_doubt: bool = False
    """A read made to learn whether a write had landed."""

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
    seconds: float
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

    def redacted(self, redactor: Redactor) -> "Recording":
        classifier = Classifier()
        return self._replace(
            entries=tuple(redact_entry(each, redactor, classifier) for each in self.entries),
            extras=tuple(redact_entry(each, redactor, classifier) for each in self.extras),
            stdout=redactor.text(self.stdout),
            effects=tuple(map(redactor.text, self.effects)),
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
            entries = [_read_entry(line) for line in rest]
            clean, extra = _typed(head["entries"], int), _typed(head["extras"], int)
            if len(entries) != clean + extra:
                raise UsageError(
                    f"{source} is cut short or edited: it has {len(entries)} calls, "
                    f"and should have {clean + extra}."
                )
            return cls(
                tuple(entries[:clean]),
                _typed(head["stdout"], str),
                _seconds(head["seconds"]),
                _names(head["effects"]),
                _names(head["credentials"]),
                tuple(entries[clean:]),
                stored=True,
                options=_names(head.get("options", ())),
                proxied=None if head.get("proxied") is None else _names(head["proxied"]),
            )
        except UsageError:
            raise
        except (KeyError, TypeError, ValueError, OverflowError) as error:
            problem = f"{error} is missing" if isinstance(error, KeyError) else error
            raise UsageError(f"{source} is damaged: {problem}.") from error

    def _lines(self) -> Iterator[Json]:
        counts = {"entries": len(self.entries), "extras": len(self.extras)}
        kept = {name: getattr(self, name) for name in _HEADER_FIELDS}
        yield {"kind": KIND, "format": FORMAT, **counts, **kept}
        for entry in (*self.entries, *self.extras):
            request, response = entry.request, entry.response
            yield {
                **entry._asdict(),
                "request": {**request._asdict(), "body": _write_body(request.body)},
                "response": response and {**response._asdict(), "body": _write_body(response.body)},
            }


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


def _read_headers(stored: Any) -> Headers:
    return [(_typed(name, str), _typed(value, str)) for name, value in stored]


def _read_entry(line: Any) -> Entry:
    sent, got = line["request"], line["response"]
    request = Request(
        _typed(sent["method"], str),
        _typed(sent["url"], str),
        _read_headers(sent["headers"]),
        _read_body(sent["body"]),
        _typed(sent["origin"], str),
        _typed(sent["lane"], int),
    )
    response = None
    if got is not None:
        status = _typed(got["status"], int)
        response = Response(status, _read_headers(got["headers"]), _read_body(got["body"]))
    timing = _seconds(line["started"]), _seconds(line["ended"])
    return Entry(request, response, *timing, _typed(line["after_doubt"], bool))


def _names(stored: Any) -> tuple[str, ...]:
    return tuple(_typed(name, str) for name in stored)


def _seconds(value: Any) -> float:
    if not 0 <= float(value) < float("inf"):
        raise ValueError(f"{value} is not a time")
    return float(value)


def _typed(value: Any, kind: type) -> Any:
    if type(value) is not kind:
        raise TypeError(f"expected {kind.__name__}, found {type(value).__name__}")
    return value
