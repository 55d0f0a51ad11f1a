"""The offline model: a small model that speaks the APIs of OpenAI, Anthropic and Gemini."""

from agentic_chaos.mock.server import Server, serve

__all__ = ["Server", "serve"]
