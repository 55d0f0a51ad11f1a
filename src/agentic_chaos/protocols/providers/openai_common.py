"""What OpenAI's two dialects share: their errors, and how they offer and choose tools."""

from typing import Any

from agentic_chaos.protocols import json_data, sse
from agentic_chaos.protocols.http import Response
from agentic_chaos.protocols.json_data import Json, as_object, as_text, objects
from agentic_chaos.protocols.providers.conversation import ToolSpec
from agentic_chaos.protocols.providers.dialect import Dialect
from agentic_chaos.protocols.providers.request_format import Demands
from agentic_chaos.protocols.service import retry_headers

# The timestamp of a reply that we write. Fixed, so that equal requests get equal bytes.
CREATED = 1_767_225_600

_INVALID = "invalid_request_error"
# Each kind's status, type and code.
_ERRORS = {
    "rate_limit": (429, "requests", "rate_limit_exceeded"),
    "quota": (429, "insufficient_quota", "insufficient_quota"),
    "overloaded": (503, "service_unavailable_error", "server_is_overloaded"),
    "server_error": (500, "server_error", None),
    "auth": (401, _INVALID, "invalid_api_key"),
    "forbidden": (403, "request_forbidden", "unsupported_country_region_territory"),
    "model_not_found": (404, _INVALID, "model_not_found"),
    "context": (400, _INVALID, "context_length_exceeded"),
    "bad_request": (400, _INVALID, None),
    "bad_gateway": (502, "server_error", None),
    "unavailable": (503, "server_error", None),
    "timeout": (504, "server_error", None),
}
_MESSAGES = {
    "rate_limit": "Rate limit reached for requests.",
    "quota": "You exceeded your current quota, please check your plan and billing details.",
    "overloaded": "The server is overloaded. Please try again later.",
    "server_error": "The server had an error while processing your request.",
    "auth": "Incorrect API key provided.",
    "forbidden": "Country, region, or territory not supported",
    "model_not_found": "The model does not exist or you do not have access to it.",
    "context": "This model's maximum context length is 128000 tokens. However, your messages "
    "resulted in 131072 tokens. Please reduce the length of the messages.",
    "bad_request": "The request is invalid.",
    "bad_gateway": "Bad gateway.",
    "unavailable": "The service is temporarily unavailable.",
    "timeout": "Request timed out.",
}


class OpenAIDialect(Dialect):
    provider = "openai"
    arguments_are_text = True
    accepts_shared_ids = True

    def heartbeat(self) -> bytes | None:
        return sse.COMMENT

    def tools(self, body: Json) -> list[ToolSpec]:
        return function_tools(body)

    def demands(self, body: Json) -> Demands:
        wanted = as_object(body.get("response_format") or as_object(body.get("text")).get("format"))
        schema = None
        if wanted.get("type") in ("json_schema", "json_object"):
            schema = as_object(as_object(wanted.get("json_schema", wanted)).get("schema"))
        choice: Any = body.get("tool_choice")
        named: list[Json] = []
        if as_object(choice).get("type") == "allowed_tools":
            allowed = as_object(choice.get("allowed_tools", choice))
            choice, named = allowed.get("mode"), objects(allowed.get("tools"))
        elif isinstance(choice, dict):
            choice, named = "required", [choice]
        names = tuple(as_text(_function(tool).get("name")) for tool in named)
        return Demands(choice if choice in ("none", "required") else "auto", names, schema)

    def error(
        self, kind: str, *, message: str | None = None, retry_after: float | None = None
    ) -> Response:
        status, family, code = _ERRORS[kind]
        error = {"message": message or _MESSAGES[kind], "type": family, "param": None, "code": code}
        request_id = f"req_{json_data.digest(error, 32)}"
        headers = [("x-request-id", request_id), *retry_headers(retry_after)]
        return json_data.json_response(status, {"error": error}, headers)


def function_tools(body: Json) -> list[ToolSpec]:
    """Other providers offer tools in OpenAI's form too."""
    offered = objects(body.get("tools"))
    functions = [_function(tool) for tool in offered if tool.get("type") == "function"]
    return [ToolSpec(as_text(f.get("name")), as_object(f.get("parameters"))) for f in functions]


def _function(tool: Json) -> Json:
    """Chat nests a function's fields, and Responses does not."""
    return as_object(tool.get("function", tool))
