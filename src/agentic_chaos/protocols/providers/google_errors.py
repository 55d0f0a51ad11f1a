"""Errors as Google's APIs give them: a google.rpc.Status, in JSON."""

from agentic_chaos.protocols.http import Response
from agentic_chaos.protocols.json_data import Json, json_response
from agentic_chaos.protocols.service import retry_headers

_EXHAUSTED = "You exceeded your current quota, please check your plan and billing details."
_ERRORS = {
    "rate_limit": (429, "RESOURCE_EXHAUSTED", _EXHAUSTED),
    "quota": (429, "RESOURCE_EXHAUSTED", _EXHAUSTED),
    "overloaded": (503, "UNAVAILABLE", "The model is overloaded. Please try again later."),
    "server_error": (500, "INTERNAL", "An internal error has occurred."),
    "auth": (400, "INVALID_ARGUMENT", "API key not valid. Please pass a valid API key."),
    "forbidden": (403, "PERMISSION_DENIED", "The caller does not have permission."),
    "model_not_found": (404, "NOT_FOUND", "This model is no longer available."),
    "context": (
        400,
        "INVALID_ARGUMENT",
        "The input token count (1100000) exceeds the maximum number of tokens allowed (1048576).",
    ),
    "bad_request": (400, "INVALID_ARGUMENT", "Request contains an invalid argument."),
    "bad_gateway": (502, "UNAVAILABLE", "Bad gateway."),
    "unavailable": (503, "UNAVAILABLE", "The service is currently unavailable."),
    "timeout": (504, "DEADLINE_EXCEEDED", "Deadline expired before operation could complete."),
}
_QUOTA_IDS = {
    "rate_limit": "GenerateRequestsPerMinutePerProjectPerModel",
    "quota": "GenerateRequestsPerDayPerProjectPerModel",
}
_RPC = "type.googleapis.com/google.rpc."


def google_error(kind: str, message: str | None, retry_after: float | None) -> Response:
    code, status, wording = _ERRORS[kind]
    details: list[Json] = []
    if kind in _QUOTA_IDS:
        violation = {"quotaId": _QUOTA_IDS[kind]}
        details.append({"@type": f"{_RPC}QuotaFailure", "violations": [violation]})
    if kind == "auth":
        details.append({"@type": f"{_RPC}ErrorInfo", "reason": "API_KEY_INVALID"})
    if retry_after is not None:
        details.append({"@type": f"{_RPC}RetryInfo", "retryDelay": f"{retry_after:g}s"})
    error = {"code": code, "message": message or wording, "status": status}
    body = {"error": error | {"details": details} if details else error}
    return json_response(code, body, retry_headers(retry_after))
