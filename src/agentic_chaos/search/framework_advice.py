"""How to fix a finding in the framework that the agent uses. The docs have the code."""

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
_SDK_RETRIES = _Tip("retry_storm", (), "Pass max_retries=0 to the client.")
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
    "strands": (
        _LOST_REPLY,
        _Tip("silent_wrong", _UNFINISHED, "Strands takes a reply with no stop reason for whole."),
        _Tip("crash", ("stream_drop", "stream_error"), "Widen the Agent's retry_strategy."),
        _Tip("retry_storm", (), "Strands retries on top of boto3. Give it a retry_strategy."),
        _Tip("unbounded_loop", (), 'Pass limits={"turns": 10} when you call the agent.'),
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
    "openai": (_SDK_RETRIES,),
    "anthropic": (_SDK_RETRIES,),
}

_CHECK_IN_FETCH = "Check each reply in a fetch of your own, given to the model's client."
_ANY_NODE = (
    _Tip("slow_recovery", (), "fetch waits 300 s. Pass signal: AbortSignal.timeout(30_000)."),
    _Tip("hang", (), "Pass signal: AbortSignal.timeout(30_000), which covers the body too."),
    _Tip("retry_storm", (), "In Node, pass maxRetries: 0."),
    _Tip("crash", (), "A rejection that nothing awaits in a try block ends a Node process."),
)
# By the npm package through which the agent makes its calls.
_NODE_FRAMEWORKS: dict[str, tuple[_Tip, ...]] = {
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
    ),
}


def advice_for(kind: str, fault: str, modules: Collection[str], where: str = "") -> str | None:
    """`modules` are the top-level names that the agent imported, and its npm packages.

    A service and its client may differ in language, so the finding's place decides that.
    """
    if "npm:node" in modules and ".py:" not in where:
        tips, page = _tips_for(modules, _NODE_FRAMEWORKS) + _ANY_NODE, "node"
    else:
        tips, page = _tips_for(modules, _FRAMEWORKS), "frameworks"
    for tip in tips:
        if tip.kind == kind and (not tip.faults or fault in tip.faults):
            return f"{tip.text} See docs/{page}.md."
    return None


def _tips_for(used: Collection[str], frameworks: dict[str, tuple[_Tip, ...]]) -> tuple[_Tip, ...]:
    return next((tips for names, tips in frameworks.items() if {*names.split()} <= {*used}), ())
