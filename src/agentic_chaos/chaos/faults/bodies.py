"""Status 200, and a body that is not the reply."""

from __future__ import annotations

from typing import TYPE_CHECKING

from agentic_chaos.chaos.effects import EditReply, Effect, Refuse
from agentic_chaos.chaos.faults.base import BaseFault
from agentic_chaos.chaos.faults.builders import expects_json, html_page, over_http
from agentic_chaos.protocols import mcp
from agentic_chaos.protocols.http import Response
from agentic_chaos.protocols.json_data import loads

if TYPE_CHECKING:
    from agentic_chaos.protocols.call import Call


class ErrorBodyFault(BaseFault):
    name = "error_body"
    category = "corrupt"
    summary = "An error in JSON, under status 200."

    def applies(self, call: Call) -> bool:
        return not call.mcp and (call.kind == "model" or expects_json(call))

    def on_wire(self, call: Call) -> Effect | None:
        return _replace_reply(call, call.error("overloaded")._replace(status=200))


class HtmlBodyFault(BaseFault):
    name = "html_body"
    category = "corrupt"
    summary = "An HTML page, under status 200."

    def applies(self, call: Call) -> bool:
        return over_http(call) and (call.kind == "model" or expects_json(call))

    def on_wire(self, call: Call) -> Effect | None:
        return _replace_reply(call, html_page(200, "Checking your browser"))


class TruncatedJsonFault(BaseFault):
    name = "truncated_json"
    category = "corrupt"
    summary = "A complete HTTP reply that holds half of the JSON."

    def applies(self, call: Call) -> bool:
        return not call.streamed if call.kind == "model" else expects_json(call)

    def on_wire(self, call: Call) -> Effect | None:
        return EditReply(mcp.truncate if call.mcp else _halved)


class RpcErrorFault(BaseFault):
    name = "rpc_error"
    category = "corrupt"
    summary = "An MCP server answers with a JSON-RPC error instead of a result."

    def __init__(
        self,
        *,
        error_message: str = "Internal error",
        probability: float = 1.0,
        seed: int | None = None,
    ) -> None:
        super().__init__(probability, seed)
        self.error_message = str(error_message)

    def applies(self, call: Call) -> bool:
        return call.mcp

    def on_wire(self, call: Call) -> Effect | None:
        return Refuse(mcp.error(call.json or {}, message=self.error_message))


def _replace_reply(call: Call, replacement: Response) -> Effect:
    """A tool is really called, so that 200 never stands for a write that did not happen.

    It is hit only if it answers in JSON: no agent could tell our page from one that it asked for.
    """
    if call.kind == "model" and not call.write:
        return Refuse(replacement)
    structured = call.mcp or call.dialect is not None
    return EditReply(lambda real: replacement if structured or _is_document(real) else None)


def _halved(response: Response) -> Response | None:
    if not _is_document(response):
        return None
    body = response.body.strip()
    return response._replace(body=body[: len(body) // 2])


def _is_document(response: Response) -> bool:
    """Half of a bare number is still JSON, and nothing tells it from the whole."""
    return isinstance(loads(response.body), dict | list)
