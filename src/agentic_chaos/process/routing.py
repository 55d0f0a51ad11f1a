"""Which of the agent's environment variables are pointed at private proxies."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple
from urllib.parse import urlsplit

from agentic_chaos.support.errors import UsageError

_OPENAI = "OPENAI_BASE_URL"
_DEFAULTS = {
    _OPENAI: "https://api.openai.com/v1",
    "ANTHROPIC_BASE_URL": "https://api.anthropic.com",
    "GOOGLE_GEMINI_BASE_URL": "https://generativelanguage.googleapis.com",
}
# LangChain and DSPy read these first, and LiteLLM all but OpenAI's. No provider's own SDK does.
_OPENAI_ALIAS = "OPENAI_API_BASE"
_ALIASES = (_OPENAI_ALIAS, "ANTHROPIC_API_BASE", "ANTHROPIC_API_URL", "GEMINI_API_BASE")


class ProxiedVariable(NamedTuple):
    """An environment variable that holds a base URL, and the parts of the real URL."""

    variable: str
    origin: str
    """The real scheme, host and port."""
    rest: str
    """What follows the origin, in the variable's value as in the real URL."""
    userinfo: str = ""
    """As in "user:password@". The client keeps it, and so sends the header that it would have."""

    def through(self, proxy_url: str) -> str:
        return proxy_url.replace("://", f"://{self.userinfo}", 1) + self.rest


def check_url(url: str, option: str) -> None:
    if _endpoint(url) is None:
        raise UsageError(f"{option} needs an http:// or https:// URL with a valid host and port.")


def plan_routes(
    upstreams: Iterable[str], variables: Iterable[str], environment: Mapping[str, str]
) -> list[ProxiedVariable]:
    routes = {name: _route(name, environment[name]) for name in variables}
    providers = {name: environment.get(name) or url for name, url in _DEFAULTS.items()}
    aliases = {name: environment[name] for name in _ALIASES if environment.get(name)}
    aliased, unmatched = {}, []
    for upstream in dict.fromkeys(upstreams):
        named = [name for name, url in providers.items() if _same_host(url, upstream)]
        if not named:
            unmatched.append(upstream)
        for name in named:
            routes[name] = _route(name, upstream, kept_from=providers[name])
        for name, url in aliases.items():
            if _same_host(url, upstream):
                aliased[name] = _route(name, upstream, kept_from=url)
    for upstream in unmatched:
        if any(_same_host(route.origin, upstream) for route in routes.values()):
            continue
        if _OPENAI not in routes:
            # A path given with the upstream is all that we know of where that service lives.
            has_path = urlsplit(upstream).path.strip("/")
            routes[_OPENAI] = _route(_OPENAI, upstream, None if has_path else providers[_OPENAI])
            if _OPENAI_ALIAS in aliases:
                aliased.setdefault(_OPENAI_ALIAS, routes[_OPENAI]._replace(variable=_OPENAI_ALIAS))
        elif not any(_same_host(url, upstream) for url in aliases.values()):
            raise UsageError(
                f"No variable leads the agent to --upstream {urlsplit(upstream).hostname}. "
                "Name the one that holds its URL with --route."
            )
    return list((aliased | routes).values())


def _route(variable: str, url: str, kept_from: str | None = None) -> ProxiedVariable:
    parts = urlsplit(url)
    kept = urlsplit(kept_from) if kept_from and _endpoint(kept_from) else parts
    userinfo, at, host = parts.netloc.rpartition("@")
    rest = kept._replace(scheme="", netloc="").geturl()
    return ProxiedVariable(variable, f"{parts.scheme}://{host}", rest, userinfo + at)


def _same_host(one: str, other: str) -> bool:
    return _endpoint(one) == _endpoint(other)


def _endpoint(url: str) -> tuple[str, int | None] | None:
    try:
        parts = urlsplit(url)
        port = None if parts.port in (80, 443) else parts.port
    except ValueError:
        return None
    if parts.scheme not in ("http", "https") or not parts.hostname or " " in parts.netloc:
        return None
    return "127.0.0.1" if parts.hostname == "localhost" else parts.hostname, port
