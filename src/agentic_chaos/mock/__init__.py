"""The offline model: a deterministic stand-in for OpenAI, Anthropic and Gemini."""

from agentic_chaos.mock.server import Server, serve

__all__ = ["Server", "serve"]
