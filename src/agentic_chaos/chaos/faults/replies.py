"""A model reply that is well formed, and is unusual, incomplete or empty."""

from __future__ import annotations

from typing import TYPE_CHECKING

from agentic_chaos.chaos.effects import EditReply, EditStream, Effect, Refuse
from agentic_chaos.chaos.faults.base import BaseFault
from agentic_chaos.chaos.faults.builders import edit_model_reply, may_call_tools, speak
from agentic_chaos.chaos.faults.stream_editors import EventEditor, Opener
from agentic_chaos.protocols.providers.conversation import REFUSAL, ModelReply
from agentic_chaos.protocols.providers.cutting import cut_arguments, cut_text

if TYPE_CHECKING:
    from agentic_chaos.protocols.call import Call


class MissingUsageFault(BaseFault):
    name = "missing_usage"
    category = "harmless"
    summary = "A good reply with no token counts, where they are optional."
    remedy = "Token counts are optional. Read them with a default."

    def applies(self, call: Call) -> bool:
        dialect = call.dialect
        if dialect is None or not dialect.usage_optional:
            return False
        return not call.streamed or dialect.streams_usage(call.json or {})

    def on_wire(self, call: Call) -> Effect | None:
        assert call.dialect is not None
        if call.streamed:
            return EditStream(EventEditor(call.dialect.event_without_usage))
        return EditReply(call.dialect.drop_usage)


class EmptyChoicesFault(BaseFault):
    name = "empty_choices"
    category = "harmless"
    summary = "The stream opens with a legal chunk that has no choices."
    remedy = "Skip a chunk that has no choices."

    def applies(self, call: Call) -> bool:
        return call.dialect is not None and call.dialect.has_empty_chunks and call.streamed

    def on_wire(self, call: Call) -> Effect | None:
        assert call.dialect is not None
        return EditStream(Opener(call.dialect.empty_chunk))


class StopWithToolCallsFault(BaseFault):
    name = "stop_with_tool_calls"
    category = "harmless"
    rare = True
    summary = "Tool calls come under the ordinary finish reason."
    remedy = "Run a reply's tool calls if it has any, also when its finish reason is the plain one."

    def applies(self, call: Call) -> bool:
        return call.dialect is not None and call.dialect.has_tool_stop and may_call_tools(call)

    def on_wire(self, call: Call) -> Effect | None:
        assert call.dialect is not None
        return EditReply(call.dialect.with_plain_stop)


class DeltaWithoutIndexFault(BaseFault):
    name = "delta_without_index"
    category = "harmless"
    rare = True
    summary = "Streamed tool calls have no index."
    remedy = "Where a streamed tool call has no index, let a new id begin a new call."

    def applies(self, call: Call) -> bool:
        numbered = call.dialect is not None and call.dialect.numbers_calls
        return numbered and call.streamed and may_call_tools(call)

    def on_wire(self, call: Call) -> Effect | None:
        assert call.dialect is not None
        return EditReply(call.dialect.without_call_index)


class ReplyFault(BaseFault):
    def applies(self, call: Call) -> bool:
        return call.dialect is not None

    def on_wire(self, call: Call) -> Effect | None:
        return edit_model_reply(call, self.edit)

    def edit(self, reply: ModelReply) -> ModelReply | None:
        raise NotImplementedError


class OutputTruncatedFault(ReplyFault):
    name = "output_truncated"
    category = "corrupt"
    summary = "The reply stops at the output limit, in its text or inside a tool argument."

    def edit(self, reply: ModelReply) -> ModelReply:
        if not reply.tool_calls:
            return reply._replace(text=cut_text(reply.text), stop="length")
        *whole, last = reply.tool_calls
        unfinished = last._replace(arguments=cut_arguments(last.arguments))
        return reply._replace(tool_calls=(*whole, unfinished), stop="length")


class AlwaysTruncatedFault(ReplyFault):
    name = "always_truncated"
    category = "permanent"
    lasting = True
    summary = "Every reply stops at the output limit."

    def edit(self, reply: ModelReply) -> ModelReply:
        return OutputTruncatedFault().edit(reply)


class RefusalFault(BaseFault):
    name = "refusal"
    category = "permanent"
    lasting = True
    summary = "The model refuses, every time."
    remedy = "Take a refusal for a failure, and neither for an answer nor for a reason to insist."

    def applies(self, call: Call) -> bool:
        return call.dialect is not None and call.dialect.marks_refusals

    def on_wire(self, call: Call) -> Effect | None:
        return Refuse(speak(call, ModelReply(REFUSAL, stop="refusal")))


class ContentFilterFault(ReplyFault):
    name = "content_filter"
    category = "corrupt"
    summary = "A content filter stops the reply halfway, before any tool call."

    def applies(self, call: Call) -> bool:
        return call.dialect is not None and call.dialect.marks_filters

    def edit(self, reply: ModelReply) -> ModelReply:
        return reply._replace(text=cut_text(reply.text), tool_calls=(), stop="filter")


class EmptyReplyFault(ReplyFault):
    name = "empty_reply"
    category = "corrupt"
    summary = "The model stops normally, with no text and no tool call."

    def edit(self, reply: ModelReply) -> ModelReply | None:
        return ModelReply(usage=reply.usage) if reply.text or reply.tool_calls else None
