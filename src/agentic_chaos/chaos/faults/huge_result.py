"""A tool's result that is more than a model accepts."""

from __future__ import annotations

from typing import TYPE_CHECKING

from agentic_chaos.chaos.effects import EditReply, Effect
from agentic_chaos.chaos.faults.base import BaseFault
from agentic_chaos.chaos.faults.builders import refuse
from agentic_chaos.protocols.service import TOO_LONG_BYTES

if TYPE_CHECKING:
    from agentic_chaos.protocols.call import Call

_WORD = "padding" * 18 + ". "


def padding_in(body: bytes) -> int:
    """In bytes."""
    return body.count(b"padding") * len("padding")


class HugeToolResultFault(BaseFault):
    """It also turns away a model request that holds the padding, so that nobody pays for that."""

    name = "huge_tool_result"
    category = "transient"
    rare = aims_at_history = True
    summary = "A read's true reply is padded to 2 MB, more than the model accepts."
    remedy = "Cap the size of a tool's result before it enters the history."

    def applies(self, call: Call) -> bool:
        is_read = call.kind == "tool" and not (call.write or call.grant or call.route.inference)
        return is_read and call.request.method not in ("HEAD", "OPTIONS")

    def lingers(self, call: Call) -> bool:
        return call.kind == "model" and padding_in(call.body) > TOO_LONG_BYTES

    def on_wire(self, call: Call) -> Effect | None:
        if call.kind == "model":
            return refuse(call, "context")
        padding = _WORD * (2 * TOO_LONG_BYTES // len(_WORD))
        return EditReply(lambda response: call.protocol.pad(response, padding))
