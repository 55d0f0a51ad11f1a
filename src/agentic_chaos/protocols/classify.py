"""Deciding whether a request is a model call, a tool call or neither."""

import re
from collections.abc import Iterable
from fnmatch import fnmatchcase
from functools import lru_cache
from urllib.parse import unquote

from agentic_chaos.protocols import mcp
from agentic_chaos.protocols.background import is_background_url
from agentic_chaos.protocols.call import Call, Route
from agentic_chaos.protocols.http import Request, Response
from agentic_chaos.protocols.providers.dialects import dialect_for
from agentic_chaos.protocols.writes import url_writes

CACHED_URLS = 1024

_URL = re.compile(r"(?:([^:/?#]+)://)?(?:[^/?#]*@)?([^/?#]*)([^?#]*)(\?[^#]*)?")
_INFERENCE = re.compile(
    r"(?:/(?:embeddings|embed|rerank|moderations|count_tokens|input_tokens"
    r"|responses/compact|audio/(?:speech|transcriptions|translations)|images/generations)"
    r"|/models/[^/]+:(?:countTokens|computeTokens|embedContent|batchEmbedContents)"
    r"|/publishers/google/models/[^/]+:predict"
    r"|/v\d+/ai/(?:embedding|reranking|image|speech|transcription|decision|extraction)-model"
    r"|/model/.+/count-tokens|/guardrail/[^/]+/version/[^/]+/apply"
    r"|/model/(?:\w+\.)?(?:amazon\.titan|cohere)[-.]embed[^/]*/invoke)$"
)
# Models with no dialect: OpenAI's old completions, Cohere's chat, other makers' bodies on Bedrock.
_GENERATION = re.compile(
    r"(?:/v\w+/(?:completions|chat)|/model/.+/invoke(?:-with-response-stream)?)$"
)


class Classifier:
    """`target`, `ignore`, `read_only` and `write` are globs, as `url_matches` reads them.

    `idempotency_key` has more names for a header or field that holds such a key.
    """

    def __init__(
        self,
        *,
        target: Iterable[str] = (),
        ignore: Iterable[str] = (),
        read_only: Iterable[str] = (),
        write: Iterable[str] = (),
        idempotency_key: Iterable[str] = (),
    ) -> None:
        self._target = tuple(target)
        self._ignore = tuple(ignore)
        self._read_only = tuple(read_only)
        self._write = tuple(write)
        self._key_names = frozenset(name.lower() for name in idempotency_key)
        self._hints: dict[tuple[str, str], mcp.ToolHints] = {}
        self._route = lru_cache(CACHED_URLS)(self._find_route)
        self.known_bodies: dict[bytes, bytes] = {}
        """A call with one of these shares it, so that many runs keep one copy of a long request."""

    def classify(self, request: Request) -> Call:
        if self.known_bodies:
            request = request._replace(body=self.known_bodies.get(request.body, request.body))
        return Call(request, self._route(request.method, request.url), self._hints)

    def learn(self, call: Call, response: Response) -> None:
        """Remember which of an MCP server's tools it lists as read-only or idempotent."""
        if call.protocol.lists_tools:
            server = call.route.host + call.route.path
            for tool, hints in mcp.tool_hints(response).items():
                self._hints[server, tool] = hints

    def _find_route(self, method: str, url: str) -> Route:
        _, host, path, _ = _split(url)
        dialect = dialect_for(method, url)
        named = dialect and dialect.path.search(path)
        place = host + path.rstrip("/")
        write = False if url_matches(url, self._read_only) else url_writes(method, place)
        counted = (
            (not self._target or url_matches(url, self._target))
            and not url_matches(url, self._ignore)
            and not is_background_url(method, place)
        )
        return Route(
            host,
            path,
            counted,
            dialect,
            model=unquote(named.groupdict().get("model") or "") if named else "",
            write=url_matches(url, self._write) or write,
            key_names=self._key_names,
            inference=bool(_INFERENCE.search(path)),
            generation=method == "POST" and bool(_GENERATION.search(path)),
        )


def url_matches(url: str, globs: Iterable[str]) -> bool:
    """Whether a glob matches the whole URL, which may go without its query, its scheme or both.

    A glob that is only a host, or only a path, matches that part.
    """
    scheme, host, path, query = _split(url)
    places = (f"{scheme}://{host}", host, "")
    spellings = {place + path + ending for place in places for ending in ("", query)}
    spellings |= {url, *places[:2], f"{places[0]}/"}
    return any(fnmatchcase(spelling, glob) for glob in globs for spelling in spellings if spelling)


def _split(url: str) -> tuple[str, str, str, str]:
    found = _URL.match(url)
    assert found  # Every part is optional.
    scheme, host, path, query = found.groups("")
    return scheme, host.lower(), path, query
