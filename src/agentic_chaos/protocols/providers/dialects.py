"""The model dialects, and how to find the one that a request speaks."""

from agentic_chaos.protocols.json_data import Json, objects
from agentic_chaos.protocols.providers.anthropic import ANTHROPIC
from agentic_chaos.protocols.providers.bedrock.converse import CONVERSE
from agentic_chaos.protocols.providers.bedrock.invoke import INVOKE
from agentic_chaos.protocols.providers.chat import CHAT
from agentic_chaos.protocols.providers.dialect import Dialect
from agentic_chaos.protocols.providers.gateway import GATEWAY
from agentic_chaos.protocols.providers.gemini import GEMINI
from agentic_chaos.protocols.providers.interactions import INTERACTIONS
from agentic_chaos.protocols.providers.ollama.chat import OLLAMA
from agentic_chaos.protocols.providers.ollama.generate import OLLAMA_GENERATE
from agentic_chaos.protocols.providers.responses import RESPONSES

DIALECTS: tuple[Dialect, ...] = (
    CHAT,
    RESPONSES,
    ANTHROPIC,
    GEMINI,
    GATEWAY,
    CONVERSE,
    INVOKE,
    OLLAMA,
    OLLAMA_GENERATE,
    INTERACTIONS,
)


def dialect_for(method: str, url: str) -> Dialect | None:
    """By the end of the path alone, whatever the host and version prefix."""
    if method != "POST":
        return None
    path = url.partition("#")[0].partition("?")[0]
    return next((dialect for dialect in DIALECTS if dialect.path.search(path)), None)


def dialect_shaped_like(body: Json) -> Dialect:
    """The dialect that can edit the history of a model call to an unknown URL."""
    if "contents" in body or "systemInstruction" in body:
        return GEMINI
    blocks = (b for entry in objects(body.get("messages")) for b in objects(entry.get("content")))
    if "system" in body or any(block.get("type") == "tool_use" for block in blocks):
        return ANTHROPIC
    return CHAT
