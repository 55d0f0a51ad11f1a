"""A step's reply, made to fit the request that it now answers."""

import re
from typing import Any

from agentic_chaos.protocols.call import Call
from agentic_chaos.protocols.http import Response
from agentic_chaos.protocols.json_data import load_object, loads
from agentic_chaos.protocols.providers.conversation import ModelReply, ToolCall, estimated_usage
from agentic_chaos.protocols.providers.wording import APOLOGY, reworded, with_strings, with_values
from agentic_chaos.recording.stand_in.script import Step

# As in "Final Answer: ", where a prompt has the model label its parts.
_LABEL = re.compile(r"^[A-Z][\w ]{0,30}: ?", re.MULTILINE)
_SUCCEEDED = re.compile("ok|success|succeeded|done|completed?|paid|sent", re.IGNORECASE)
# A schema may list the statuses that an answer can have.
_FAILED = re.compile(r'"(fail(?:ed|ure)?|error|incomplete)"[,\]]', re.IGNORECASE)


def fitted(reply: ModelReply, step: Step, call: Call) -> ModelReply | None:
    """None if the request does not let the model make the reply's calls."""
    assert call.dialect is not None
    body, recorded = call.json or {}, step.recorded.call
    demands, before = call.dialect.demands(body), _callable_in(recorded)
    allowed = _callable_in(call)
    if not reply.tool_calls:
        # One provider gives structured output as text, and another as a forced call.
        forced = demands.tool_choice == "required" and len(allowed) == 1 and allowed != before
        if forced and load_object(reply.text):
            return ModelReply("", (ToolCall("", min(allowed), reply.text),))
        return reply
    offered = all(each.name in allowed or each.name not in before for each in reply.tool_calls)
    if offered or call.dialect.keeps_tools(call.body):
        return reply
    return ModelReply(reply.tool_calls[-1].arguments) if demands.schema is not None else None


def in_other_words(reply: ModelReply, pieces: list[str], serial: int) -> ModelReply:
    def change(_: str, text: str) -> str:
        piece = max((each for each in pieces if each in text), key=len, default=None)
        return text.replace(piece, reworded(piece, serial)) if piece else text

    return with_strings(reply, change)


def apology(final: ModelReply, call: Call) -> ModelReply:
    """In the form of the conversation's `final` answer, so that the agent can read it."""
    asked = call.body.decode(errors="replace")
    must_call = call.dialect and call.dialect.demands(call.json or {}).tool_choice == "required"
    if final.tool_calls and not must_call:
        return ModelReply(APOLOGY)
    if final.tool_calls or isinstance(loads(final.text), dict | list):
        failed = next(iter(_FAILED.findall(asked)), "failed")

        def change(_: str, value: Any) -> Any:
            if isinstance(value, str) and _SUCCEEDED.fullmatch(value):
                return failed
            return False if value is True else APOLOGY if " " in str(value) else value

        return with_values(final, change)
    labels = [label[0] for label in _LABEL.finditer(final.text) if label[0].strip() in asked]
    return ModelReply("\n".join(label + APOLOGY for label in labels) or APOLOGY)


def response_to(call: Call, step: Step, reply: ModelReply, seed: object) -> Response:
    """All of the recorded response that the request's dialect allows, under new ids."""
    dialect, recorded = call.dialect, step.recorded
    assert dialect is not None and recorded.entry.response is not None
    calls = tuple(
        each._replace(id=dialect.call_id(each.name, [seed, place]))
        for place, each in enumerate(reply.tool_calls)
    )
    usage = step.reply.usage or estimated_usage(len(call.body), len(reply.text))
    if (recorded.call.dialect, recorded.call.streamed) == (dialect, call.streamed):
        reply = reply._replace(tool_calls=calls, usage=step.reply.usage)
        return dialect.rewrite(recorded.entry.response, reply, seed=seed)
    reply = reply._replace(tool_calls=calls, usage=usage)
    return dialect.write(reply, call.json or {}, model=call.model, streamed=call.streamed)


def _callable_in(call: Call) -> set[str]:
    assert call.dialect is not None
    body = call.json or {}
    if not call.dialect.may_call_tools(body):
        return set()
    return set(call.dialect.demands(body).tool_names or (t.name for t in call.dialect.tools(body)))
