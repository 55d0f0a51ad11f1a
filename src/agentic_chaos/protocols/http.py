"""HTTP messages as plain data, the same at every door."""

from collections.abc import Container
from typing import NamedTuple

Headers = list[tuple[str, str]]

FUNCTION_METHOD = "CALL"
"""Marks a request that stands for a call to a Python function in the agent's process."""
ARGUMENTS_HEADER = "x-arguments"
"""In such a request, a digest of the function's arguments."""
LOCAL_TOOL_URL = "tool:///"
"""With a name after it, a function that no wrapper marks, and that a model calls by that name."""
FAULTS_HEADER = "x-faults"
"""In a request for a local tool, the faults that it can take."""


class Request(NamedTuple):
    method: str
    url: str
    headers: Headers
    body: bytes
    """As sent, so still compressed if it has a Content-Encoding."""
    stack: tuple[str, ...] = ()
    """The lines of the agent's own code that led to it, as "agent.py:41", innermost first."""
    lane: int = 0
    """Identifies the thread or task that sent it, where that is known."""
    via: tuple[str, ...] = ()
    """The packages between the agent's own code and the wire, innermost first."""

    @property
    def origin(self) -> str:
        return self.stack[0] if self.stack else ""


class Head(NamedTuple):
    status: int
    headers: Headers


class Response(NamedTuple):
    """A whole reply. Its body is decoded, and its headers say nothing of framing or encoding."""

    status: int
    headers: Headers
    body: bytes


_FRAMING = frozenset({"content-length", "content-encoding", "transfer-encoding"})


def header(headers: Headers, name: str) -> str | None:
    """The first value of the header `name`, which is given in lower case."""
    for key, value in headers:
        if key.lower() == name:
            return value
    return None


def without_headers(headers: Headers, names: Container[str]) -> Headers:
    return [pair for pair in headers if pair[0].lower() not in names]


def with_header(headers: Headers, name: str, value: str) -> Headers:
    return [*without_headers(headers, (name,)), (name, value)]


def unframed(headers: Headers) -> Headers:
    """`headers` without those that stop being true once the body is decoded or edited."""
    return without_headers(headers, _FRAMING)


def with_body(request: Request, body: bytes) -> Request:
    headers = [*unframed(request.headers), ("content-length", str(len(body)))]
    return request._replace(headers=headers, body=body)


def is_signed(request: Request) -> bool:
    """Whether AWS's signature covers its URL, headers and body, so that any change voids it."""
    return (header(request.headers, "authorization") or "").startswith("AWS4-")


def is_event_stream(headers: Headers) -> bool:
    return (header(headers, "content-type") or "").lower().startswith("text/event-stream")
