"""How to fix a finding in the framework that the agent uses. docs/frameworks.md has the code."""

from collections.abc import Collection


def advice_for(kind: str, fault: str, modules: Collection[str]) -> str | None:
    """`modules` are the top-level names that the agent imported."""
    if "langgraph" in modules and kind == "hang":
        return "ChatOpenAI has no timeout by default. Pass one, such as timeout=30."
    return None
