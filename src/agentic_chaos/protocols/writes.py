"""Requests whose method does not tell whether they write. Each entry names its source.

A write that passes for a read is repeated by every trial. So an entry for a read names a host, or
a shape that nothing else has.
"""

import re
from typing import Any

from agentic_chaos.protocols.http import Request, header
from agentic_chaos.protocols.json_data import as_object, as_text, loads
from agentic_chaos.protocols.protocol import form_data

# Telegram's own host, or a bot's token in the path of a server that someone hosts.
_TELEGRAM = r"(?:api\.telegram\.org/bot[^/]+|[^/]+/bot\d+(?::|%3A)[-\w]+)(?:/test)?/"
_POSTS_THAT_READ = (
    # openai: resources/vector_stores
    r".*/vector_stores/vs_[^/]+/search",
    # tavily-python
    r"api\.tavily\.com/(?:search|extract|crawl|map)",
    # exa-py
    r"api\.exa\.ai/(?:search|contents|findSimilar|answer)",
    # langchain-community: utilities/google_serper.py
    r"google\.serper\.dev/(?:search|news|places|images)",
    # pinecone
    r"[^/]+\.pinecone\.io/(?:query|describe_index_stats|vectors/fetch_by_metadata"
    r"|records/namespaces/[^/]+/search|namespaces/[^/]+/documents/(?:search|fetch))",
    # qdrant-client: http/api
    r"[^/]+/collections/[^/]+/points/(?:(?:query|search)(?:/batch|/groups)?|scroll|count)",
    r"[^/]+(?:\.qdrant\.io|:6333)/collections/[^/]+/(?:points|facet)",
    # elasticsearch. One segment only, since /index/_doc/_search stores a document.
    r"[^/]+(?:/[^/]+)?/_(?:m?search(?:/template)?|count|mget|field_caps)",
    # azure-search-documents
    r".*/docs/search\.post\.search",
    # algoliasearch
    r"[^/]+\.(?:algolia\.net|algolianet\.com)/1/indexes/[^/]+/(?:query|queries|browse)",
    # notion-client
    r"api\.notion\.com/v1/(?:search|data_sources/[^/]+/query)",
    # Telegram's Bot API. With an offset, getUpdates discards the updates before it.
    _TELEGRAM + r"get(?!Updates)\w+",
)
_GETS_THAT_WRITE = (
    # Telegram's Bot API, "Making requests": any method, in any letter case, may be a GET.
    _TELEGRAM + r"(?!get)\w+",
)
# botocore: data/dynamodb. A PartiQL statement may be either, so it counts as a write.
_AWS_READS = (
    r"DynamoDB_\d+\.(?:(?:Batch|Transact)?GetItems?|Query|Scan|SearchVectors|(?:Describe|List)\w+)"
)
# These grants spend nothing. A refresh token may rotate, and an authorization code works once.
REPEATABLE_GRANTS = (
    "client_credentials",  # RFC 6749
    "urn:ietf:params:oauth:grant-type:jwt-bearer",  # RFC 7523
    "urn:ietf:params:oauth:grant-type:token-exchange",  # RFC 8693
)
_GRAPHQL_FIELDS = {"query", "variables", "operationName", "extensions"}
_GRAPHQL_QUERY = (
    r"(?:\s|#.*\n)*(?:\{\s*[A-Za-z_.#]|query\b\s*(?:\w+\s*)?[({@]|fragment\s+\w+\s+on\b)"
)


def url_writes(method: str, place: str) -> bool | None:
    """What the tables say of a host and path, which has no final slash. None if they lack it."""
    patterns = {"GET": _GETS_THAT_WRITE, "POST": _POSTS_THAT_READ}.get(method)
    listed = patterns and re.fullmatch("|".join(patterns), place, re.IGNORECASE)
    return method == "GET" if listed else None


def is_query(request: Request, body: bytes) -> bool:
    """Whether it reads, at a service that takes its reads and its writes at one URL."""
    if target := header(request.headers, "x-amz-target"):
        return re.fullmatch(_AWS_READS, target) is not None
    sent = loads(body) if request.method == "POST" and b'"query"' in body else None
    return bool(sent) and all(map(_is_graphql_query, sent if isinstance(sent, list) else [sent]))


def token_grant(request: Request, path: str, body: bytes) -> str | None:
    """The OAuth grant type, if this is a request for a token."""
    query = request.url.partition("?")[2]
    if request.method != "POST" or not (b"grant" in body or "grant" in query):
        return None
    sent = loads(body)
    form = form_data(query if sent else f"{query}&{body.decode('latin-1')}")
    fields = {name: values[0] for name, values in form.items()} | as_object(sent)
    grant = as_text(fields.get("grant_type") or fields.get("grantType"))
    # A request that registers a client names a grant too, but carries nothing to redeem.
    redeems = {"refresh_token": "refresh_token", "authorization_code": "code"}.get(grant) in fields
    return grant if grant and (redeems or path.rstrip("/").lower().endswith("token")) else None


def _is_graphql_query(value: Any) -> bool:
    fields = as_object(value)
    document = as_text(fields.get("query"))
    is_document = fields.keys() <= _GRAPHQL_FIELDS and re.match(_GRAPHQL_QUERY, document)
    # Any operation in a document may be the one that runs.
    return bool(is_document) and not re.search(r"\bmutation\b", document)
