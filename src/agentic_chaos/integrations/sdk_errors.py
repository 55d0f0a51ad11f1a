"""Making a fault's exception also an instance of the class that the SDK itself would raise."""

import json
import sys
from functools import cache
from importlib import import_module
from types import ModuleType
from typing import Any

from agentic_chaos.chaos.faults.exceptions import ChaosFaultError
from agentic_chaos.protocols.providers.dialects import dialect_for

# The SDK's module, and a URL that only says which dialect words the error. Nothing is sent to it.
_SDKS = {
    "openai": ("openai", "https://chaos.invalid/v1/chat/completions"),
    "anthropic": ("anthropic", "https://chaos.invalid/v1/messages"),
    "google": ("google.genai.errors", "https://chaos.invalid/v1beta/models/m:generateContent"),
}
_STATUS_CLASSES = {
    400: "BadRequestError",
    401: "AuthenticationError",
    403: "PermissionDeniedError",
    404: "NotFoundError",
    429: "RateLimitError",
    529: "OverloadedError",
}


class _Blended:
    """A class made at run time has no name to unpickle it by, so it is made again."""

    _parts: tuple[str, ChaosFaultError]

    def __reduce__(self) -> tuple[Any, ...]:
        return _blend, self._parts


def as_sdk_error(provider: str, error: ChaosFaultError) -> ChaosFaultError:
    """`error` itself if no SDK class matches it, or the client is a stand-in with no SDK."""
    if error.kind is None or isinstance(error, _Blended) or _SDKS[provider][0] not in sys.modules:
        return error
    return _blend(provider, error).with_traceback(error.__traceback__)


def _blend(provider: str, ours: ChaosFaultError) -> ChaosFaultError:
    module, url = _SDKS[provider]
    build = _google_error if provider == "google" else _openai_style_error
    theirs = build(import_module(module), url, ours)
    bases: tuple[type, type] = type(ours), type(theirs)
    blended = Exception.__new__(_blended_class(bases))
    blended.args = ours.args
    borrowed = {name: value for name, value in vars(theirs).items() if not hasattr(ours, name)}
    vars(blended).update(borrowed, **vars(ours), _parts=(provider, ours))
    return blended


@cache
def _blended_class(bases: tuple[type, type]) -> type[ChaosFaultError]:
    return type(bases[0].__name__, (_Blended, *bases), {"__module__": bases[0].__module__})


def _openai_style_error(sdk: ModuleType, url: str, ours: ChaosFaultError) -> Any:
    # httpx or httpx2, by the SDK's release.
    http = import_module(sdk.DefaultHttpxClient.__base__.__module__.partition(".")[0])
    if ours.kind == "timeout":
        return sdk.APITimeoutError(request=http.Request("POST", url))
    if ours.kind == "connection":
        return sdk.APIConnectionError(request=http.Request("POST", url))
    response, body = _response(http, url, ours)
    status = response.status_code
    general = sdk.InternalServerError if status >= 500 else sdk.APIStatusError
    kind = getattr(sdk, _STATUS_CLASSES.get(status, ""), general)
    if sdk.__name__ == "openai":
        body = body.get("error", body)
    return kind(str(ours), response=response, body=body)


def _google_error(errors: ModuleType, url: str, ours: ChaosFaultError) -> Any:
    # This SDK lets its HTTP library's own errors through.
    http = import_module("httpx")
    if ours.kind in ("timeout", "connection"):
        kind = http.ReadTimeout if ours.kind == "timeout" else http.RemoteProtocolError
        return kind(str(ours), request=http.Request("POST", url))
    response, body = _response(http, url, ours)
    kind = errors.ServerError if response.status_code >= 500 else errors.ClientError
    return kind(response.status_code, body, response)


def _response(http: ModuleType, url: str, ours: ChaosFaultError) -> tuple[Any, dict[str, Any]]:
    dialect = dialect_for("POST", url)
    assert dialect is not None and ours.kind is not None
    retry_after = getattr(ours, "retry_after", None)
    status, headers, content = dialect.error(ours.kind, message=str(ours), retry_after=retry_after)
    status, request = getattr(ours, "status_code", status), http.Request("POST", url)
    response = http.Response(status, headers=headers, content=content, request=request)
    return response, json.loads(content) if content.startswith(b"{") else {}
