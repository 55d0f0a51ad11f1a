"""Effects that several faults share."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from agentic_chaos.chaos.effects import EditReply, EditStream, Piece, Refuse
from agentic_chaos.chaos.faults.stream_editors import Cutter, ToolCallEditor
from agentic_chaos.protocols.http import Response
from agentic_chaos.protocols.providers.conversation import ModelReply, estimated_usage

if TYPE_CHECKING:
    from agentic_chaos.protocols.call import Call

    ReplyEdit = Callable[[ModelReply], ModelReply | None]

# A longer delay could outlast a reasonable timeout, and so would not be harmless.
HARMLESS_SECONDS = 5.0


def may_call_tools(call: Call) -> bool:
    """Whether the request offers the model a tool, and does not forbid using it."""
    if call.dialect is None:
        return False
    offers = b'"tools"' in call.body and call.dialect.may_call_tools(call.json or {})
    return offers or call.dialect.keeps_tools(call.body)


def html_page(status: int, title: str) -> Response:
    page = f"<html>\n<head><title>{title}</title></head>\n<body><h1>{title}</h1></body>\n</html>\n"
    return Response(status, [("content-type", "text/html; charset=utf-8")], page.encode())


def error_reply(
    call: Call, kind: str, *, message: str | None = None, retry_after: float | None = None
) -> Response:
    word = call.dialect.error if call.dialect else call.protocol.transport_error
    return word(kind, message=message, retry_after=retry_after)


def refuse(
    call: Call, kind: str, *, retry_after: float | None = None, after: float = 0.0
) -> Refuse:
    return Refuse(error_reply(call, kind, retry_after=retry_after), after)


def speak(call: Call, reply: ModelReply) -> Response:
    """A reply that no model wrote, so that no tokens are spent."""
    assert call.dialect is not None
    said = len(reply.text) + sum(len(each.name + each.arguments) for each in reply.tool_calls)
    reply = reply._replace(usage=reply.usage or estimated_usage(len(call.body), said))
    return call.dialect.write(reply, call.json or {}, model=call.model, streamed=call.streamed)


def cut_stream(call: Call, then: Piece, after_events: int | None = None) -> EditStream:
    """Break a stream off after that many events, or by default in the middle of its content."""
    return EditStream(Cutter(call.dialect, lambda delivered: [then], after_events))


def edit_model_reply(call: Call, edit: ReplyEdit) -> EditReply | None:
    """Make the model say something else. A stream is read to its end first."""
    dialect = call.dialect
    if dialect is None:
        return None

    def rewrite(response: Response) -> Response | None:
        said = dialect.read(response)
        edited = said and edit(said)
        if edited is None or edited == said:
            return None
        return dialect.rewrite(response, edited)

    return EditReply(rewrite)


def edit_tool_calls(call: Call, edit: ReplyEdit) -> EditReply | EditStream | None:
    """Like `edit_model_reply`, for replies that call tools. A stream flows until its first call."""
    if call.dialect and call.streamed:
        return EditStream(ToolCallEditor(call.dialect, edit))
    return edit_model_reply(call, lambda reply: edit(reply) if reply.tool_calls else None)


def edit_tool_result(call: Call, edit: Callable[[Any], Any]) -> EditReply:
    """Change the JSON that a tool returned. Any other reply passes."""
    return EditReply(lambda response: call.protocol.edit_result(response, edit))
