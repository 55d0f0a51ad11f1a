"""Ollama's /api/chat."""

import re

from agentic_chaos.protocols.json_data import Json, as_object, as_text, load_object
from agentic_chaos.protocols.providers.conversation import ToolCall, ToolResult, Turn
from agentic_chaos.protocols.providers.ollama.common import Ollama, calls_in, text_of


class OllamaChat(Ollama):
    name = "ollama"
    path = re.compile(r"/api/chat$")
    text_field = "content"

    def plausible(self, body: bytes) -> bool:
        if b'"model"' not in body or b'"messages"' not in body:
            return False
        # Web apps have a route of this name too, whose messages are made of parts.
        messages = self.history(load_object(body) or {}) if b'"parts"' in body else []
        return not any("parts" in as_object(entry) for entry in messages)

    def _turn(self, entry: Json) -> Turn:
        role = entry.get("role")
        text = text_of(entry)
        if role == "tool":
            named = entry.get("tool_call_id") or entry.get("tool_name") or entry.get("name")
            return Turn("tool", results=(ToolResult(as_text(named), text),))
        if role == "assistant":
            return Turn("assistant", text, calls_in(entry))
        return Turn("system" if role == "system" else "user", text)

    def _entry_turns(self, body: Json) -> list[Turn]:
        """Each result takes the id of its call, which it may name by id, by name or not at all."""
        turns: list[Turn] = []
        waiting: list[ToolCall] = []
        for turn in super()._entry_turns(body):
            if turn.role == "assistant":
                waiting = list(turn.tool_calls)
            if turn.results and waiting:
                (result,) = turn.results
                call = next((c for c in waiting if result.call_id in (c.id, c.name)), waiting[0])
                waiting.remove(call)
                turns.append(turn._replace(results=(result._replace(call_id=call.id),)))
            else:
                turns.append(turn)
        return turns

    def _said(self, message: Json) -> Json:
        return as_object(message.get("message"))

    def _saying(self, message: Json, said: Json) -> Json:
        return message | {"message": {"role": "assistant", "content": "", **said}}


OLLAMA = OllamaChat()
