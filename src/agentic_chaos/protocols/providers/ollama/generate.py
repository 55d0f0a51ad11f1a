"""Ollama's /api/generate: one prompt, and no tools."""

import re
from collections.abc import Iterable
from typing import Any

from agentic_chaos.protocols.json_data import Json, as_text, without
from agentic_chaos.protocols.providers.conversation import Turn
from agentic_chaos.protocols.providers.history import extended
from agentic_chaos.protocols.providers.ollama.common import Ollama, text_of


class OllamaGenerate(Ollama):
    name = "ollama-generate"
    operation = "text_completion"
    path = re.compile(r"/api/generate$")
    history_key = "prompt"
    system_keys = ("system",)
    text_field = "response"

    def plausible(self, body: bytes) -> bool:
        return b'"model"' in body and b'"prompt"' in body

    def history(self, body: Json) -> list[Any]:
        prompt = as_text(body.get("prompt"))
        return [{"content": prompt, "images": body.get("images")}] if prompt else []

    def settings(self, body: Json) -> Json:
        return without(super().settings(body), "images")

    def drop(self, body: Json, groups: Iterable[Iterable[int]]) -> Json:
        """Its only turn is the latest, which is never dropped."""
        return body

    def add_user_text(self, body: Json, text: str) -> Json:
        return {**body, "prompt": extended(as_text(body.get("prompt")), text, self.text_part)}

    def _turn(self, entry: Json) -> Turn:
        return Turn("user", text_of(entry))

    def _said(self, message: Json) -> Json:
        return message

    def _saying(self, message: Json, said: Json) -> Json:
        return without(message, "thinking", "tool_calls") | {"response": ""} | said


OLLAMA_GENERATE = OllamaGenerate()
