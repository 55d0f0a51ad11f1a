"""A model that calls its tools badly. Of several calls in one reply, the last is hit."""

from __future__ import annotations

import json
from itertools import count
from typing import TYPE_CHECKING

from agentic_chaos.chaos.effects import EditReply, Effect, Refuse
from agentic_chaos.chaos.faults.base import BaseFault, CountingFault
from agentic_chaos.chaos.faults.builders import (
    edit_model_reply,
    edit_tool_calls,
    may_call_tools,
    speak,
)
from agentic_chaos.protocols.http import Response
from agentic_chaos.protocols.json_data import (
    as_list,
    as_text,
    digest,
    load_object,
    loads,
    spell,
    without,
)
from agentic_chaos.protocols.providers.conversation import ModelReply, ToolCall, ToolSpec
from agentic_chaos.protocols.providers.cutting import cut_arguments
from agentic_chaos.protocols.retyping import with_one_value_quoted
from agentic_chaos.support.errors import UsageError

if TYPE_CHECKING:
    from agentic_chaos.protocols.call import Call


class ToolCallFault(BaseFault):
    def applies(self, call: Call) -> bool:
        return may_call_tools(call)

    def on_wire(self, call: Call) -> Effect | None:
        tools = _offered(call)

        def edit(reply: ModelReply) -> ModelReply | None:
            calls = reply.tool_calls
            for at in reversed(range(len(calls))):
                if spoiled := self.spoil(calls[at], tools):
                    return reply._replace(tool_calls=(*calls[:at], *spoiled, *calls[at + 1 :]))
            return None

        return edit_tool_calls(call, edit)

    def spoil(self, asked: ToolCall, tools: list[ToolSpec]) -> list[ToolCall]:
        """The calls to make in place of `asked`. None of them, if it is not one to hit."""
        raise NotImplementedError


class MalformedToolArgsFault(ToolCallFault):
    name = "malformed_tool_args"
    category = "corrupt"
    summary = 'Tool arguments end inside a value, such as {"amount": 1 of 100.'

    def applies(self, call: Call) -> bool:
        dialect = call.dialect
        carried = dialect is not None and dialect.arguments_can_break(call.streamed)
        return carried and may_call_tools(call)

    def spoil(self, asked: ToolCall, tools: list[ToolSpec]) -> list[ToolCall]:
        # Free-form input is no less valid for being shorter, so no agent could notice.
        if load_object(asked.arguments) is None:
            return []
        return [asked._replace(arguments=cut_arguments(asked.arguments))]


class WrongToolArgsFault(ToolCallFault):
    name = "wrong_tool_args"
    category = "corrupt"
    summary = "A tool call lacks a required argument."

    def applies(self, call: Call) -> bool:
        return may_call_tools(call) and any(map(_required, _offered(call)))

    def spoil(self, asked: ToolCall, tools: list[ToolSpec]) -> list[ToolCall]:
        arguments = load_object(asked.arguments) or {}
        required = [name for tool in tools if tool.name == asked.name for name in _required(tool)]
        given = [name for name in required if name in arguments]
        if not given:
            return []
        return [asked._replace(arguments=json.dumps(without(arguments, given[-1])))]


class WrongArgTypeFault(ToolCallFault):
    name = "wrong_arg_type"
    category = "corrupt"
    summary = 'An argument comes as a string: false as "false", or else a number.'
    remedy = "Check each argument's type. Convert it by its meaning, or have the model try again."

    def spoil(self, asked: ToolCall, tools: list[ToolSpec]) -> list[ToolCall]:
        schema = next((tool.parameters for tool in tools if tool.name == asked.name), {})
        quoted = with_one_value_quoted(load_object(asked.arguments) or {}, schema)
        return [asked._replace(arguments=spell(quoted))] if quoted else []


class DoubleEncodedArgsFault(ToolCallFault):
    name = "double_encoded_args"
    category = "corrupt"
    rare = True
    summary = "Tool arguments are a JSON string that holds the object."
    remedy = "Check that the arguments parse to an object. Decode again, or ask the model again."

    def applies(self, call: Call) -> bool:
        return call.dialect is not None and call.dialect.arguments_are_text and may_call_tools(call)

    def spoil(self, asked: ToolCall, tools: list[ToolSpec]) -> list[ToolCall]:
        is_object = load_object(asked.arguments) is not None
        return [asked._replace(arguments=json.dumps(asked.arguments))] if is_object else []


class ToolCallAsTextFault(BaseFault):
    name = "tool_call_as_text"
    category = "corrupt"
    rare = True
    summary = "Tool calls come as <tool_call> text, with a normal stop."
    remedy = "Take no text that holds <tool_call> for the answer. Parse it, or ask the model again."

    def applies(self, call: Call) -> bool:
        return may_call_tools(call)

    def on_wire(self, call: Call) -> Effect | None:
        def edit(reply: ModelReply) -> ModelReply | None:
            if not (reply.tool_calls and reply.stop == "stop"):
                return None
            said = [reply.text, *map(_as_text, reply.tool_calls)]
            return reply._replace(text="\n".join(filter(None, said)), tool_calls=())

        return edit_model_reply(call, edit)


class SharedCallIdFault(BaseFault):
    name = "shared_call_id"
    category = "corrupt"
    rare = True
    summary = "Different parallel tool calls have one id."
    remedy = "Keep a reply's calls and results by their place, and give repeated ids new ones."

    def applies(self, call: Call) -> bool:
        return call.dialect is not None and call.dialect.accepts_shared_ids and may_call_tools(call)

    def on_wire(self, call: Call) -> Effect | None:
        def edit(reply: ModelReply) -> ModelReply | None:
            calls = reply.tool_calls
            if len({(each.name, each.arguments) for each in calls}) < 2:
                return None
            return reply._replace(tool_calls=tuple(c._replace(id=calls[0].id) for c in calls))

        return edit_tool_calls(call, edit)


class UnknownToolFault(ToolCallFault):
    name = "unknown_tool"
    category = "corrupt"
    summary = "The model calls a tool that it was not offered."

    def spoil(self, asked: ToolCall, tools: list[ToolSpec]) -> list[ToolCall]:
        taken = {tool.name for tool in tools}
        names = (f"{asked.name[:56]}_v{version}" for version in count(2))
        return [asked._replace(name=next(name for name in names if name not in taken))]


class DuplicateToolCallFault(ToolCallFault):
    """By default the copy has an id of its own, so that answering both is a valid history."""

    name = "duplicate_tool_call"
    category = "corrupt"
    summary = "The model asks for the same tool call twice in one reply."

    def __init__(
        self, *, same_id: bool = False, probability: float = 1.0, seed: int | None = None
    ) -> None:
        super().__init__(probability, seed)
        if not isinstance(same_id, bool):
            raise UsageError(f"same_id must be true or false, not {same_id!r}.")
        self.same_id = same_id

    def spoil(self, asked: ToolCall, tools: list[ToolSpec]) -> list[ToolCall]:
        return [asked, asked if self.same_id else _reissued(asked, 0)]


class ToolLoopFault(CountingFault):
    """After its first hit the fault answers, so a loop spends no tokens.

    A request that withdraws or forbids the tool gets through: that is how a sound agent ends one.
    """

    name = "tool_loop"
    category = "permanent"
    lasting = loops = True
    summary = "The model repeats one tool call for ever."

    def __init__(self, *, probability: float = 1.0, seed: int | None = None) -> None:
        super().__init__(probability, seed)
        self._looping: dict[str, ToolCall] = {}

    def applies(self, call: Call) -> bool:
        repeated = self._looping.get(call.target)
        return may_call_tools(call) and (repeated is None or _is_allowed(repeated, call))

    def on_wire(self, call: Call) -> Effect | None:
        dialect, body = call.dialect, call.json or {}
        assert dialect is not None
        if repeated := self._looping.get(call.target):
            return Refuse(speak(call, ModelReply("", (_reissued(repeated, self.next_hit()),))))
        asked = (each for turn in dialect.turns(body) for each in turn.tool_calls)
        earlier = [each for each in asked if _is_allowed(each, call)]

        def start(reply: ModelReply) -> ModelReply:
            repeated = self._looping[call.target] = (reply.tool_calls or earlier)[-1]
            text = reply.text if reply.tool_calls else ""
            return ModelReply(text, (_reissued(repeated, self.next_hit()),), usage=reply.usage)

        def rewrite(real: Response) -> Response | None:
            said = dialect.read(real)
            if said is None or not (said.tool_calls or earlier):
                return None
            looping = start(said)
            edited = dialect.rewrite(real, looping)
            # Where calls have no ids, the edit may leave no trace, and the loop would never begin.
            return speak(call, looping) if edited == real else edited

        return edit_tool_calls(call, start) if call.streamed and not earlier else EditReply(rewrite)


def _as_text(asked: ToolCall) -> str:
    """As the chat templates of Hermes and Qwen have a model write it."""
    arguments = loads(asked.arguments or "{}")
    said = {"name": asked.name, "arguments": asked.arguments if arguments is None else arguments}
    return f"<tool_call>\n{spell(said)}\n</tool_call>"


def _offered(call: Call) -> list[ToolSpec]:
    return call.dialect.tools(call.json or {}) if call.dialect else []


def _required(tool: ToolSpec) -> list[str]:
    return [as_text(name) for name in as_list(tool.parameters.get("required"))]


def _is_allowed(asked: ToolCall, call: Call) -> bool:
    if call.dialect and call.dialect.keeps_tools(call.body):
        return True
    only = call.dialect.demands(call.json or {}).tool_names if call.dialect else ()
    return asked.name in (only or [tool.name for tool in _offered(call)])


def _reissued(asked: ToolCall, serial: int) -> ToolCall:
    """The same call under a new id with the old one's prefix and length, which providers check."""
    prefix = asked.id[: asked.id.find("_") + 1]
    length = max(9, len(asked.id) - len(prefix))
    return asked._replace(id=prefix + digest([asked.id, serial], length))
