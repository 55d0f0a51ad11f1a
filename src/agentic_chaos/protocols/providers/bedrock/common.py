"""What Bedrock's dialects share: their errors, and a path that says whether to stream."""

from collections.abc import Sequence

from agentic_chaos.protocols.http import Request, Response, header
from agentic_chaos.protocols.json_data import Json, digest, json_response
from agentic_chaos.protocols.providers.dialect import Dialect
from agentic_chaos.protocols.sse import Event

_NAMESPACE = "http://internal.amazon.com/coral/com.amazon.bedrock/"
_ERRORS = {
    "rate_limit": (429, "Throttling", "Too many requests, please wait before trying again."),
    "quota": (429, "Throttling", "Too many tokens per day, please wait before trying again."),
    "overloaded": (503, "ServiceUnavailable", "Too many connections, please wait and try again."),
    "server_error": (500, "InternalServer", "The system encountered an unexpected error."),
    "auth": (403, "UnrecognizedClient", "The security token included in the request is invalid."),
    "forbidden": (403, "AccessDenied", "You don't have access to the model with this model ID."),
    "model_not_found": (404, "ResourceNotFound", "This model has reached the end of its life."),
    "context": (400, "Validation", "Input is too long for requested model."),
    "bad_request": (400, "Validation", "Malformed input request."),
    "bad_gateway": (502, "InternalServer", "Bad gateway."),
    "unavailable": (503, "ServiceUnavailable", "Bedrock is unable to process your request."),
    "timeout": (408, "ModelTimeout", "Model has timed out in processing the request."),
}
_BAD_CREDENTIALS = ("UnrecognizedClient", "InvalidSignature", "ExpiredToken")


class Bedrock(Dialect):
    provider = "aws.bedrock"
    sends_retry_after = False
    error_signs = (
        ("quota", (429,), rb"tokens per day"),
        ("context", (400,), rb"Input is too long"),
        ("overloaded", (503,), rb"Too many connections"),
    )

    def streamed(self, request: Request, body: Json) -> bool:
        return request.url.partition("?")[0].endswith("-stream")

    def arguments_can_break(self, streamed: bool) -> bool:
        return streamed

    def error(
        self, kind: str, *, message: str | None = None, retry_after: float | None = None
    ) -> Response:
        status, family, wording = _ERRORS[kind]
        headers = [
            ("x-amzn-errortype", f"{family}Exception:{_NAMESPACE}"),
            ("x-amzn-requestid", digest([kind, message], 32)),
        ]
        if retry_after is not None:  # botocore reads no other header.
            headers.append(("x-amz-retry-after", str(round(retry_after * 1000))))
        return json_response(status, {"message": message or wording}, headers)

    def error_kind(self, response: Response) -> str | None:
        family = header(response.headers, "x-amzn-errortype") or ""
        return "auth" if family.startswith(_BAD_CREDENTIALS) else super().error_kind(response)

    def stream_error(self, events: Sequence[Event]) -> Event:
        said = self.error("overloaded").body.decode()
        return self.framing.event(said, "serviceUnavailableException")

    def heartbeat(self) -> bytes | None:
        return None
