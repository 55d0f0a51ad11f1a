"""The Model Context Protocol, as pure functions over JSON-RPC messages.

Covers both generations (`initialize` sessions, and stateless requests with `_meta`) and both
forms of reply (one JSON body, or an event stream with notifications before the answer).
"""

import json
from collections.abc import Callable
from typing import Any, NamedTuple

from agentic_chaos.protocols import sse
from agentic_chaos.protocols.http import Request, Response, header, is_event_stream
from agentic_chaos.protocols.json_data import Json, as_object, json_response, loads, objects

RequestId = str | int

INTERNAL_ERROR = -32603

# Each call, and the parameter that names what it addresses.
_CALLS = {"tools/call": "name", "resources/read": "uri", "prompts/get": "name"}

# Spelled out, because other JSON-RPC services have writes that must not pass for housekeeping.
_HOUSEKEEPING = frozenset(
    {
        "completion/complete",
        "initialize",
        "logging/setLevel",
        "ping",
        "prompts/list",
        "resources/list",
        "resources/subscribe",
        "resources/templates/list",
        "resources/unsubscribe",
        "server/discover",
        "subscriptions/listen",
        "tasks/cancel",
        "tasks/get",
        "tasks/list",
        "tasks/result",
        "tasks/update",
        "tools/list",
    }
)

_ERROR_MESSAGES = {
    "rate_limit": "Rate limit exceeded",
    "quota": "Quota exceeded",
    "overloaded": "Server overloaded",
    "auth": "Unauthorized",
    "forbidden": "Forbidden",
    "bad_request": "Invalid params",
    "bad_gateway": "Bad gateway",
    "unavailable": "Service unavailable",
    "timeout": "Request timed out",
}


class McpRequest(NamedTuple):
    method: str
    """Empty for the client's answer to a request of the server's."""
    id: RequestId | None
    """None for a notification."""
    tool: str | None
    """The name of the tool or prompt, or the URI of the resource. None for housekeeping."""
    arguments: Json
    housekeeping: bool


class ToolHints(NamedTuple):
    read_only: bool = False
    idempotent: bool = False


def message(body: Any) -> McpRequest | None:
    """What a client's JSON `body` says, or None if it is not MCP."""
    if as_object(body).get("jsonrpc") != "2.0":
        return None
    method, request_id = body.get("method"), body.get("id")
    if not isinstance(request_id, str | int):
        request_id = None
    if not isinstance(method, str):
        return McpRequest("", request_id, None, {}, True) if is_answer(body) else None
    if method in _CALLS:
        params = as_object(body.get("params"))
        tool = str(params.get(_CALLS[method], ""))
        return McpRequest(method, request_id, tool, as_object(params.get("arguments")), False)
    if method in _HOUSEKEEPING or method.startswith("notifications/"):
        return McpRequest(method, request_id, None, {}, True)
    return None


def is_answer(body: Any) -> bool:
    """Whether `body` is a JSON-RPC response, as opposed to a request or a notification."""
    return isinstance(body, dict) and "method" not in body and ("result" in body or "error" in body)


def is_session_upkeep(request: Request) -> bool:
    """Whether `request` listens to a session, ends it, or looks up how to sign in to it."""
    return request.method in ("GET", "DELETE") and any(
        header(request.headers, name) for name in ("mcp-session-id", "mcp-protocol-version")
    )


def read_answer(response: Response) -> Json | None:
    """The JSON-RPC response in a reply of either form."""
    if is_event_stream(response.headers):
        bodies = [loads(event.data) for event in sse.parse(response.body) if event.data]
    else:
        bodies = [loads(response.body)]
    return next(filter(is_answer, bodies), None)


def read_result(response: Response) -> Json | None:
    """The reply's `result`. None for an error or a broken reply."""
    result = as_object(read_answer(response)).get("result")
    return result if isinstance(result, dict) else None


def tool_hints(response: Response) -> dict[str, ToolHints]:
    """What a reply to `tools/list` says of each tool, by name."""
    hints = {}
    for tool in objects(as_object(read_result(response)).get("tools")):
        notes = as_object(tool.get("annotations"))
        hints[str(tool.get("name"))] = ToolHints(
            notes.get("readOnlyHint") is True, notes.get("idempotentHint") is True
        )
    return hints


def error(
    call: Json,
    kind: str = "server_error",
    *,
    message: str | None = None,
    retry_after: float | None = None,
) -> Response:
    """A JSON-RPC error in answer to `call`. `kind` is one of the dialects' error kinds."""
    details: Json = {
        "code": -32602 if kind == "bad_request" else INTERNAL_ERROR,
        "message": message or _ERROR_MESSAGES.get(kind, "Internal error"),
    }
    if retry_after is not None:
        details["data"] = {"retryAfter": retry_after}
    return reply(call, error=details)


def readdress(response: Response, request_id: RequestId | None) -> Response:
    """`response` as the answer to the request with this id."""

    def addressed(answer: Json) -> str | None:
        return None if answer.get("id") == request_id else json.dumps({**answer, "id": request_id})

    return rewrite_answer(response, addressed) or response


def rewrite_answer(response: Response, write: Callable[[Json], str | None]) -> Response | None:
    """`response` with its answer replaced by the text that `write` makes of it, if it makes any."""

    def rewritten(data: str | bytes | None) -> str | None:
        answer = loads(data or "")
        return write(answer) if is_answer(answer) else None

    if not is_event_stream(response.headers):
        text = rewritten(response.body)
        return None if text is None else response._replace(body=text.encode())
    events = sse.parse(response.body)
    texts = [rewritten(event.data) for event in events]
    pairs = zip(events, texts, strict=True)
    body = sse.join(old if text is None else sse.event(text, old.name) for old, text in pairs)
    return response._replace(body=body) if any(texts) else None


def reply(call: Json, **outcome: Json) -> Response:
    return json_response(200, {"jsonrpc": "2.0", "id": call.get("id"), **outcome})
