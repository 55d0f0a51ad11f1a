"""Traffic that frameworks send on their own account: telemetry, version checks and probes.

A miss here only adds a call to the count, while a false match hides a user's tool. So each pattern
names a host, or a path that nothing else uses.
"""

import re

from agentic_chaos.protocols.http import Request, header

_ANY_METHOD = (
    r"[^/]*smith\.langchain\.com/(?:api/v1/|v1/)?(?:runs(?:/batch|/multipart|/[-0-9a-f]{36})?|info)",
    r".*/runs/multipart",
    r".*/v1/traces/ingest",
    r"telemetry\.crewai\.com\b.*",
    r".*/crewai_plus/api/v1/tracing/.*",
    r"(?:[^/]*\.)?posthog\.com/(?:batch|capture|e|i/v\d/e|decide|flags)",
    r"[^/]*\.ingest\.(?:\w+\.)?sentry\.io/.*",
    r"(?:[^/]*\.)?scarf\.sh(?:/.*)?",
    r".*/api/public/(?:ingestion|otel/v1/\w+)",
    r"(?:info|logfire-(?:api|us|eu))\.pydantic\.(?:dev|info)(?:/v1/(?:info|traces|metrics|logs))?",
    r"[^/]*:11434/api/show",
    r"(?:llmobs|instrumentation-telemetry)-intake\.[^/]*datadoghq\.\w+/.*",
    r".*/(?:api/v2/llmobs|api/intake/llm-obs/v\d/eval-metric)",
    r"api[-\w]*\.braintrust\.dev/(?:logs3(?:/overflow)?|otel/v1/traces)",
    r"trace\.wandb\.ai/(?:v2/[^/]+/[^/]+/)?calls?/(?:start|end|upsert_batch|complete)",
    r".*/api/v1/private/(?:traces|spans)(?:/batch)?",
    r"(?:dc\.services\.visualstudio|[^/]*\.applicationinsights\.azure)\.com/+v[\d.]+/track",
)
_FRAMEWORKS = "crewai|litellm|pydantic[-_]ai|langgraph|langchain|openai-agents|hermes-agent|gradio"
_GET_ONLY = (
    rf"pypi\.org/pypi/(?:{_FRAMEWORKS})[-\w]*/json",
    r"info\.pydantic\.dev/.*",
    r"raw\.githubusercontent\.com/(?:berriai/litellm/.*|pydantic/genai-prices/.*)\.json",
    r"models\.dev(?:/.*)?",
    r"openaipublic\.blob\.core\.windows\.net/.*",
    r"[^/]*(?:/api|/openai|/api/openai|/inference)?/v1(?:beta)?(?:/openai)?/models",
    r"ai-gateway\.vercel\.sh/v\d+/ai/config",
    r"[^/]*/openai/(?:models|deployments)",
    r"(?:api\.(?:openai|anthropic)\.com|generativelanguage\.googleapis\.com)/v\w+/models/[^/]+",
    r"[^/]*:11434(?:/api/(?:tags|version|ps))?",
)
_OTLP_PATHS = ("/v1/traces", "/v1/metrics", "/v1/logs")
_OTLP_JSON = re.compile(rb'\s*\{\s*"resource_?(?:spans|metrics|logs)"', re.IGNORECASE)


def is_background_url(method: str, place: str) -> bool:
    """`place` is the host, port and path, with no final slash."""
    patterns = _ANY_METHOD + _GET_ONLY if method in ("GET", "HEAD") else _ANY_METHOD
    return re.fullmatch("|".join(patterns), place, re.IGNORECASE) is not None


def is_export(path: str, request: Request, body: bytes) -> bool:
    """A Sentry or OTLP collector can be anywhere, and a user's tool may have the same path."""
    if path.endswith(("/envelope/", "/store/")):
        return header(request.headers, "x-sentry-auth") is not None
    return path.endswith(_OTLP_PATHS) and (
        "protobuf" in (header(request.headers, "content-type") or "")
        or _OTLP_JSON.match(body) is not None
    )
