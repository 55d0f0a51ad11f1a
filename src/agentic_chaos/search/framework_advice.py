"""How to fix a finding in the framework that the agent uses. docs/frameworks.md has the code."""

from collections.abc import Collection
from typing import NamedTuple


class _Tip(NamedTuple):
    kind: str
    faults: tuple[str, ...]
    """Empty for any fault."""
    text: str


_CUT = ("stream_cut", "output_truncated", "malformed_tool_args")
_UNFINISHED = ("stream_cut", "output_truncated", "content_filter", "empty_reply")
_BROKEN = ("error_body", "html_body", "truncated_json")
_SILENCE = ("stall", "stream_hang", "timeout_after_commit", "truncated_json")
_MODEL_ERRORS = ("overloaded", "context_length", "html_body", "truncated_json", "stream_cut")

_LOST_REPLY = _Tip(
    "duplicate_side_effect",
    ("timeout_after_commit",),
    "The framework hands a tool's timeout to the model, which calls the tool again.",
)
_CHECK_REPLIES = "Check each reply in a response hook of the model's http_client."
_UNCHECKED = (
    _Tip("silent_wrong", _UNFINISHED, _CHECK_REPLIES),
    _Tip("crash", (*_UNFINISHED, *_BROKEN), _CHECK_REPLIES),
)

# By the modules that give a framework away. The first that is present wins, since a
# framework may load the ones below it.
_FRAMEWORKS: dict[str, tuple[_Tip, ...]] = {
    "crewai": (
        _Tip(
            "duplicate_side_effect",
            _MODEL_ERRORS,
            "CrewAI starts the task again after an error. Pass max_retry_limit=0 to the Agent.",
        ),
        _LOST_REPLY,
        _Tip("retry_storm", (), "CrewAI retries on three levels. Pass max_retry_limit=0."),
        _Tip("silent_wrong", _UNFINISHED, "Check each reply in an interceptor of the LLM."),
        _Tip("slow_recovery", (), "Pass timeout=30 to the LLM."),
    ),
    "langgraph": (
        _Tip(
            "wrong_side_effect",
            _CUT,
            "LangChain repairs cut JSON in a stream. Check the raw tool_call_chunks instead.",
        ),
        _Tip("hang", _SILENCE, "ChatOpenAI has no timeout by default. Pass timeout=30."),
        _Tip("unbounded_loop", (), "Set a low recursion_limit in the run's config."),
        _Tip("silent_wrong", _UNFINISHED, "LangGraph does not look at finish_reason."),
        _Tip("crash", ("stream_drop", "stream_error"), "Add a ModelRetryMiddleware."),
    ),
    "autogen_agentchat": (
        _LOST_REPLY,
        *_UNCHECKED,
        _Tip("silent_wrong", ("tool_loop",), "Require a TextMessage as AutoGen's last message."),
        _Tip("slow_recovery", (), "Pass timeout=30 to the model client."),
    ),
    "pydantic_ai": (
        *_UNCHECKED,
        _Tip("slow_recovery", (), 'Pass settings={"timeout": 30} to the model.'),
    ),
    # "agents" alone is a common name for a user's own package.
    "agents griffe": (
        _LOST_REPLY,
        *_UNCHECKED,
        _Tip("slow_recovery", (), "Give set_default_openai_client an AsyncOpenAI(timeout=30)."),
    ),
    "litellm": (
        _Tip("silent_wrong", _UNFINISHED, "LiteLLM leaves finish_reason for you to check."),
        _Tip("slow_recovery", (), "Pass timeout=30 to completion."),
    ),
    "mcp": (
        _Tip("hang", _SILENCE, "The MCP client has no timeout unless given read_timeout_seconds."),
    ),
}


def advice_for(kind: str, fault: str, modules: Collection[str]) -> str | None:
    """`modules` are the top-level names that the agent imported."""
    used = (tips for names, tips in _FRAMEWORKS.items() if set(names.split()) <= set(modules))
    for tip in next(used, ()):
        if tip.kind == kind and (not tip.faults or fault in tip.faults):
            return f"{tip.text} See docs/frameworks.md."
    return None
