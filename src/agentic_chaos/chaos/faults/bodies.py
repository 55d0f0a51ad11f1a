"""Status 200, and a body that is not the reply."""

from __future__ import annotations

from typing import TYPE_CHECKING

from agentic_chaos.chaos.effects import EditReply, Effect, Refuse
from agentic_chaos.chaos.faults.base import BaseFault
from agentic_chaos.chaos.faults.builders import html_page
from agentic_chaos.protocols.http import Response

if TYPE_CHECKING:
    from agentic_chaos.protocols.call import Call


class ErrorBodyFault(BaseFault):
    name = "error_body"
    category = "corrupt"
    rare = True
    summary = "An error in JSON, under status 200."

    def applies(self, call: Call) -> bool:
        return not call.protocol.errors_in_body and _expects_json(call)

    def on_wire(self, call: Call) -> Effect | None:
        return _replace_reply(call, call.error("overloaded")._replace(status=200))


class HtmlBodyFault(BaseFault):
    name = "html_body"
    category = "corrupt"
    rare = True
    summary = "An HTML page, under status 200."

    def applies(self, call: Call) -> bool:
        return call.protocol.has_statuses and _expects_json(call)

    def on_wire(self, call: Call) -> Effect | None:
        return _replace_reply(call, html_page(200, "Checking your browser"))


class TruncatedJsonFault(BaseFault):
    name = "truncated_json"
    category = "corrupt"
    rare = True
    summary = "A complete HTTP reply that holds half of the JSON."

    def applies(self, call: Call) -> bool:
        return not call.streamed if call.kind == "model" else call.protocol.expects_json

    def on_wire(self, call: Call) -> Effect | None:
        return EditReply(call.protocol.truncate)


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
        return call.protocol.errors_in_body

    def on_wire(self, call: Call) -> Effect | None:
        return Refuse(call.error("server_error", message=self.error_message))


def _expects_json(call: Call) -> bool:
    return call.kind == "model" or call.protocol.expects_json


def _replace_reply(call: Call, replacement: Response) -> Effect:
    """A tool is really called, so that 200 never stands for a write that did not happen.

    It is hit only if it answers in JSON: no agent could tell our page from one that it asked for.
    """
    if call.kind == "model" and not call.acts:
        return Refuse(replacement)
    is_structured = call.protocol.is_structured
    return EditReply(lambda real: replacement if call.dialect or is_structured(real) else None)
