"""How to fix a finding in the library that made the call. The docs have the code."""

from collections.abc import Sequence
from typing import NamedTuple

from agentic_chaos.verdict.trace import TracedCall


class _Tip(NamedTuple):
    kind: str
    faults: tuple[str, ...]
    """Empty for any fault."""
    text: str
    role: str | None = "model"
    """Of the call that the fault hit. None for any."""


_CUT = ("stream_cut", "output_truncated", "malformed_tool_args")
_UNFINISHED = ("stream_cut", "output_truncated", "content_filter", "empty_reply")
_BROKEN = ("error_body", "html_body", "truncated_json")
_SILENCE = ("stall", "stream_hang", "timeout_after_commit", "truncated_json")
_MODEL_ERRORS = ("overloaded", "context_length", "html_body", "truncated_json", "stream_cut")

_LOST_REPLY = _Tip(
    "duplicate_side_effect",
    ("timeout_after_commit",),
    "The framework hands a tool's timeout to the model, which calls the tool again.",
    "tool",
)
_CHECK_IN_FETCH = "Check each reply in a fetch of your own, given to the model's client."
_CHECK_REPLIES = "Check each reply in a response hook of the model's http_client."
_UNCHECKED = (
    _Tip("silent_wrong", _UNFINISHED, _CHECK_REPLIES),
    _Tip("crash", (*_UNFINISHED, *_BROKEN), _CHECK_REPLIES),
)

# By a package that the call went through. The first that fits wins, since a framework may call
# the ones below it.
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
        _Tip("unbounded_loop", (), "Set a low recursion_limit in the run's config."),
        _Tip("silent_wrong", _UNFINISHED, "LangGraph does not look at why a reply stopped."),
        _Tip("crash", ("stream_drop", "stream_error"), "Add a ModelRetryMiddleware."),
    ),
    "langchain_openai": (
        _Tip("hang", _SILENCE, "ChatOpenAI has no timeout by default. Pass timeout=30."),
    ),
    "langchain_anthropic": (
        _Tip("hang", _SILENCE, "ChatAnthropic has no timeout by default. Pass timeout=30."),
    ),
    "langchain_core": (
        _Tip(
            "wrong_side_effect",
            _CUT,
            "LangChain repairs cut JSON in a stream. Check the raw tool_call_chunks instead.",
        ),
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
    "strands": (
        _LOST_REPLY,
        _Tip("silent_wrong", _UNFINISHED, "Strands takes a reply with no stop reason for whole."),
        _Tip("crash", ("stream_drop", "stream_error"), "Widen the Agent's retry_strategy."),
        _Tip("retry_storm", (), "Strands retries on top of boto3. Give it a retry_strategy."),
        _Tip("unbounded_loop", (), 'Pass limits={"turns": 10} when you call the agent.'),
    ),
    "agents": (
        _LOST_REPLY,
        *_UNCHECKED,
        _Tip("slow_recovery", (), "Give set_default_openai_client an AsyncOpenAI(timeout=30)."),
    ),
    "litellm": (
        _Tip("silent_wrong", _UNFINISHED, "LiteLLM leaves finish_reason for you to check."),
        _Tip("slow_recovery", (), "Pass timeout=30 to completion."),
    ),
    "mcp": (
        _Tip(
            "hang",
            _SILENCE,
            "The MCP client has no timeout unless given read_timeout_seconds.",
            "tool",
        ),
    ),
    "npm:@openai/agents-core": (
        _LOST_REPLY,
        _Tip("silent_wrong", _UNFINISHED, _CHECK_IN_FETCH),
        _Tip("slow_recovery", (), "Give setDefaultOpenAIClient a new OpenAI({ timeout: 30_000 })."),
    ),
    "npm:@langchain/core": (
        _LOST_REPLY,
        _Tip("silent_wrong", _UNFINISHED, "Check finish_reason in response_metadata."),
        _Tip("slow_recovery", (), "Pass timeout: 30_000 to the chat model."),
        _Tip("retry_storm", (), "LangChain.js retries six times. Pass the model maxRetries: 2."),
    ),
    "npm:ai": (
        _LOST_REPLY,
        _Tip("silent_wrong", (), 'Require a finishReason of "stop". streamText throws nothing.'),
        _Tip("slow_recovery", (), "Give the provider a fetch with AbortSignal.timeout(30_000)."),
        _Tip("retry_storm", (), "Pass maxRetries: 0."),
    ),
    "npm:node": (
        _Tip("crash", (), "A rejection that nothing awaits in a try block ends Node.", None),
    ),
}

_PYTHON_SDK = (
    _Tip("retry_storm", (), "The SDK makes three attempts. Pass max_retries=0 to its client."),
    _Tip("slow_recovery", _SILENCE, "The SDK waits 600 s. Pass timeout=30 to its client."),
)
_NODE_SDK = (
    _Tip("retry_storm", (), "The SDK makes three attempts. Pass maxRetries: 0 to its client."),
    _Tip("slow_recovery", _SILENCE, "Pass signal: AbortSignal.timeout(30_000) with the request."),
)
# These fit only where the agent's own code calls the package.
_CLIENTS: dict[str, tuple[_Tip, ...]] = {
    "openai": _PYTHON_SDK,
    "anthropic": _PYTHON_SDK,
    "requests": (_Tip("hang", _SILENCE, "requests has none by default. Pass timeout=30.", None),),
    "npm:openai": _NODE_SDK,
    "npm:@anthropic-ai/sdk": _NODE_SDK,
    "npm:node": tuple(
        _Tip(
            kind,
            _SILENCE,
            "Pass signal: AbortSignal.timeout(30_000), which covers the body too.",
            None,
        )
        for kind in ("hang", "slow_recovery")
    ),
}


def tip_for(kind: str, hit: TracedCall, calls: Sequence[TracedCall], indirect: bool) -> str:
    """An `indirect` finding is the doing of the framework that drives the model."""
    models = (call for call in reversed(calls) if call.role == "model")
    via = next(models, hit).via if indirect else hit.via
    tips = [tip for name, each in _FRAMEWORKS.items() if name in via for tip in each]
    for tip in (*tips, *_CLIENTS.get(via[-1], ())) if via else ():
        fits = tip.kind == kind and tip.role in (hit.role, None)
        if fits and (not tip.faults or hit.fault in tip.faults):
            return f"{tip.text} See docs/{'node' if 'npm:node' in via else 'frameworks'}.md."
    return ""
