"""What a call's protocol decides: how it is named, how it fails, and where its data stands."""

import re
from collections.abc import Callable
from typing import Any, ClassVar
from urllib.parse import parse_qsl, unquote

from agentic_chaos.protocols.http import FAULTS_HEADER, Request, Response, header
from agentic_chaos.protocols.json_data import Json, as_object, dumps, load_object, loads
from agentic_chaos.protocols.service import service_error
from agentic_chaos.protocols.sse import Event
from agentic_chaos.support.cached import cached_property

_BOUNDARY = re.compile(r'boundary="?([^";]+)')
_PAGE = re.compile("text/(?:html|markdown|plain)", re.IGNORECASE)
PADDING_FIELD = "verbose_log"


class CallProtocol:
    """One request under plain HTTP. Every other protocol overrides what it does differently."""

    has_statuses: ClassVar[bool] = True
    errors_in_body: ClassVar[bool] = False
    """Only a reply's body tells whether the call succeeded."""
    streams_end: ClassVar[bool] = False
    """A streamed reply is sure to end, so it can be read whole."""
    in_code: ClassVar[bool] = False
    """The agent's process makes the call and applies its fault. Nothing crosses a wire."""
    is_local_tool: ClassVar[bool] = False
    """It takes no index: a schedule names it by its signature."""

    housekeeping = False
    """It keeps a connection or session going, and does none of the agent's work."""
    idempotent = False
    lists_tools = False
    tool: str | None = None
    """The tool that it calls, where the protocol names tools."""

    error = staticmethod(service_error)
    """The other end's reply for a kind in `service.SERVICE_ERRORS`."""
    transport_error = staticmethod(service_error)
    """The same, from whatever carries the call: a web server, a gateway."""

    def __init__(self, request: Request, host: str, path: str, body: bytes) -> None:
        self._request = request
        self._host = host
        self._path = path
        self._body = body

    @cached_property
    def json(self) -> Json | None:
        return load_object(self._body)

    @property
    def operation(self) -> str:
        """What is asked of the URL."""
        return self._request.method

    @property
    def label(self) -> str:
        return f"{self.operation} {self._path or '/'}"

    @property
    def target(self) -> str:
        return f"{self.operation} {self._host}{self._path}"

    @property
    def safe(self) -> bool:
        """The protocol promises that the call changes nothing."""
        return self._request.method in ("GET", "HEAD", "OPTIONS")

    @property
    def expects_json(self) -> bool:
        accept = (header(self._request.headers, "accept") or "*/*").lower()
        has_body = self._request.method not in ("HEAD", "OPTIONS")
        return has_body and ("json" in accept or "*" in accept)

    @property
    def offered_faults(self) -> list[str]:
        """For a call made in code, the names of the faults that it can take."""
        return []

    def data(self) -> Any:
        """What the body says, as a JSON value, without the protocol's own ids for this attempt.

        A form is an object of lists. Any other body is `{"body": parts}`.
        """
        body = self._body or self._request.body
        if not body:
            return {}
        if (value := self.json or loads(body)) is not None:
            return value
        content_type = header(self._request.headers, "content-type") or ""
        text = body.decode(errors="backslashreplace")
        if "x-www-form-urlencoded" in content_type:
            return form_data(text)
        boundary = _BOUNDARY.search(content_type)
        return {"body": text.split(boundary[1]) if boundary else [text]}

    def arguments(self) -> Json:
        """The part of `data` that the caller chose, without the name of what it calls."""
        return as_object(self.data())

    def succeeded(self, response: Response | None) -> bool:
        return response is not None and response.status < 400

    def summary(self, response: Response) -> str:
        """How the call ended, in a word or two."""
        return str(response.status)

    def result(self, response: Response) -> Any:
        """What a tool's reply says, out of its envelope: a JSON value, or else text."""
        value = loads(response.body)
        return response.body.decode(errors="replace") if value is None else value

    def is_structured(self, response: Response) -> bool:
        """Whether a client could tell damage to it. Half of a bare number is still JSON."""
        return isinstance(loads(response.body), dict | list)

    def client_skips(self, response: Response) -> bool:
        """Whether the client would pass over this reply, and go on waiting for its answer."""
        return False

    def is_question(self, event: Event) -> bool:
        """Whether the client must answer this part of a streamed reply before the rest comes."""
        return False

    def readdress(self, response: Response) -> Response:
        """An earlier reply, as the answer to this call."""
        return response

    def truncate(self, response: Response) -> Response | None:
        """`response` with its JSON cut in half and its framing whole. None if it has no JSON."""
        body = response.body.strip()
        half = response._replace(body=body[: len(body) // 2])
        return half if self.is_structured(response) else None

    def edit_result(self, response: Response, edit: Callable[[Any], Any]) -> Response | None:
        """Apply `edit` to the JSON that a tool returned. None if that changes nothing."""
        result = loads(response.body)
        if result is None:
            return None
        before = dumps(result)  # `edit` may work in place.
        after = dumps(edit(result))
        return None if after == before else response._replace(body=after)

    def pad(self, response: Response, padding: str) -> Response | None:
        """`response` with all that it says, then `padding`. None if its form has no room."""
        result = loads(response.body)
        record = result[-1] if isinstance(result, list) and result else result
        if isinstance(record, dict) and PADDING_FIELD not in record:
            record[PADDING_FIELD] = padding
            return response._replace(body=dumps(result))
        is_page = _PAGE.match(header(response.headers, "content-type") or "")
        if result is None and is_page and b" " in response.body.strip():
            return response._replace(body=response.body + b"\n" + padding.encode())
        return None

    def tool_error(self, text: str) -> Response:
        """The reply of a tool that ran and failed."""
        return self.error("server_error", message=text)

    def acknowledgement(self) -> Response | None:
        """The reply to housekeeping that a replay can give with no server and no recording."""
        return None

    def rejection(self, listing: Response) -> Response | None:
        """How a server that listed these tools refuses this call, if it surely does."""
        return None


class FunctionProtocol(CallProtocol):
    """A call to a Python function. A reply's body names the exception that it raised, if any."""

    in_code = True

    @property
    def safe(self) -> bool:
        return True

    @property
    def label(self) -> str:
        return f"function {unquote(self._path[1:])}"

    @property
    def offered_faults(self) -> list[str]:
        return list((self.json or {}).get("faults", ()))

    def summary(self, response: Response) -> str:
        return f"raised {response.body.decode()}" if response.body else "returned"


class LocalToolProtocol(FunctionProtocol):
    """A function that a model has called by name. The request's body holds its arguments."""

    is_local_tool = True

    def __init__(self, request: Request, host: str, path: str, body: bytes) -> None:
        super().__init__(request, host, path, body)
        self.tool = unquote(path[1:])
        self.housekeeping = not self.offered_faults

    @property
    def label(self) -> str:
        return f"tool {self.tool}"

    @property
    def offered_faults(self) -> list[str]:
        return (header(self._request.headers, FAULTS_HEADER) or "").split()

    @property
    def safe(self) -> bool:
        return "timeout_after_commit" not in self.offered_faults


def form_data(text: str) -> dict[str, list[str]]:
    """The fields of a form or a query string, whatever their order."""
    found: dict[str, list[str]] = {}
    for name, value in sorted(parse_qsl(text, keep_blank_values=True)):
        found.setdefault(name, []).append(value)
    return found
