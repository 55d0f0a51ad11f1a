"""One request, and what it means. Each fact is worked out when it is first asked for."""

import re
from typing import Literal, NamedTuple

from agentic_chaos.protocols.background import is_export
from agentic_chaos.protocols.encoding import decode
from agentic_chaos.protocols.framing import SSE, Framing
from agentic_chaos.protocols.http import FUNCTION_METHOD, LOCAL_TOOL_URL, Request, Response, header
from agentic_chaos.protocols.idempotency import find_key
from agentic_chaos.protocols.json_data import Json, as_text, objects
from agentic_chaos.protocols.protocol import CallProtocol, FunctionProtocol, LocalToolProtocol
from agentic_chaos.protocols.providers.dialect import Dialect
from agentic_chaos.protocols.rpc_protocols import Hints, rpc_protocol
from agentic_chaos.protocols.writes import REPEATABLE_GRANTS, is_query, token_grant
from agentic_chaos.support.cached import cached_property

Kind = Literal["model", "tool", "other"]

_MODEL_FIELD = b'"model":'
_PLAIN_STRING = re.compile(rb'\s*"([ !#-\[\]-~]*)"')
_MODEL_SHAPE = ("messages", "contents", "system", "systemInstruction")
_MODEL_INPUTS = (b'"input"', b'"prompt"', b'"messages"', b'"texts"', b'"documents"', b'"file"')
# Requests to these need not name a model.
_SURELY_INFERENCE = re.compile(
    r"/openai/deployments/|/models/[^/]+:|(?:/v1/moderations|/invoke|-model|/count-tokens|/apply)$"
)


class Route(NamedTuple):
    """What the method and URL alone say."""

    host: str
    """With its port, and without any password."""
    path: str
    counted: bool
    dialect: Dialect | None
    model: str
    write: bool | None
    """None where the URL does not settle it."""
    key_names: frozenset[str]
    """The user's own names for an idempotency key, in lower case."""
    inference: bool
    """The path is that of embeddings, token counts or the like."""
    generation: bool
    """The path is that of a model whose dialect we do not know."""


class Setting(NamedTuple):
    """What the run around a call says of it."""

    time: float = 0.0
    """When it was sent, in seconds since the epoch on the agent's own clock."""
    token: str = ""
    """Names the issue of its bearer token, if the agent fetched that during the run."""
    session: str = ""
    """Names the opening of its MCP session, if it has one."""


class Call:
    setting = Setting()

    def __init__(self, request: Request, route: Route, hints: Hints) -> None:
        self.request = request
        self.route = route
        self._hints = hints

    @cached_property
    def body(self) -> bytes:
        """Decoded. Empty if it cannot be, or is over the limit."""
        return decode(self.request.body, self.request.headers) or b""

    @cached_property
    def json(self) -> Json | None:
        """Shared by all who ask: copy it before changing it."""
        return self.protocol.json

    @cached_property
    def dialect(self) -> Dialect | None:
        dialect = self.route.dialect
        if not (dialect and dialect.plausible(self.body)):
            return None
        return dialect.variant(self.request.headers, self.body)

    @cached_property
    def protocol(self) -> CallProtocol:
        request = self.request
        parts = request, self.route.host, self.route.path, self.body
        if request.method == FUNCTION_METHOD and request.url.startswith("function:"):
            return FunctionProtocol(*parts)
        if request.method == FUNCTION_METHOD and request.url.startswith(LOCAL_TOOL_URL):
            return LocalToolProtocol(*parts)
        return (not self.dialect and rpc_protocol(*parts, self._hints)) or CallProtocol(*parts)

    @property
    def framing(self) -> Framing:
        """How a streamed reply to it divides into events."""
        return self.dialect.framing if self.dialect else SSE

    @cached_property
    def kind(self) -> Kind:
        if not self.route.counted:
            return "other"
        if self.dialect:
            return "model"
        if self.protocol.housekeeping or is_export(self.route.path, self.request, self.body):
            return "other"
        if self.protocol.tool is not None:
            return "tool"
        return "model" if self._has_model_shape() and not self._is_inference() else "tool"

    @cached_property
    def streamed(self) -> bool:
        if self.dialect:
            return self.dialect.streamed(self.request, self.json or {})
        return self.kind == "model" and (self.json or {}).get("stream") is True

    @cached_property
    def model(self) -> str:
        """Empty for a tool call."""
        if not self.dialect and self.kind != "model":
            return ""
        if self.route.model:
            return self.route.model
        if self.dialect and self.dialect.model_header:
            return header(self.request.headers, self.dialect.model_header) or ""
        # A field that appears just once needs no parse of a long history.
        start = self.body.find(_MODEL_FIELD) + len(_MODEL_FIELD)
        if start >= len(_MODEL_FIELD) and self.body.find(_MODEL_FIELD, start) < 0:
            found = _PLAIN_STRING.match(self.body, start)
            if found:
                return found[1].decode()
        return as_text((self.json or {}).get("model"))

    @cached_property
    def target(self) -> str:
        """What a permanent fault sticks to: the host and model, or the tool."""
        if self.kind == "model":
            return f"{self.route.host} {self.model}"
        return self.protocol.target

    @cached_property
    def label(self) -> str:
        """Short, and without the query or password of the URL."""
        if self.dialect:
            return f"{self.dialect.name} {self.model[:80]}".rstrip()
        return self.protocol.label

    @cached_property
    def write(self) -> bool:
        """Whether it may change something, so that a trial must never send it. True in doubt."""
        if self.route.write is False or self.kind == "other":
            return False
        if self.dialect:
            return self._runs_hosted_tools() or self.dialect.stores_turn(self.body)
        if self.route.write or self.protocol.safe:
            return bool(self.route.write)
        if self.kind == "model":
            return not self._is_surely_a_model()
        reads = self._is_inference() or is_query(self.request, self.body)
        return not (reads or self.grant in REPEATABLE_GRANTS)

    @property
    def acts(self) -> bool:
        """Whether it is a write whose repeat would be a duplicate side effect."""
        return self.write and (self._runs_hosted_tools() if self.dialect else not self.grant)

    @cached_property
    def grant(self) -> str | None:
        """The OAuth grant type, if it is a request for a token."""
        return token_grant(self.request, self.route.path, self.body)

    @property
    def idempotent(self) -> bool:
        return self.request.method in ("PUT", "DELETE") or self.protocol.idempotent

    @cached_property
    def idempotency_key(self) -> str | None:
        return find_key(self.request, self.route.host, self.protocol, self.route.key_names)

    def error(
        self, kind: str, *, message: str | None = None, retry_after: float | None = None
    ) -> Response:
        """How the other end of this call would word a kind in `service.SERVICE_ERRORS`."""
        return (self.dialect or self.protocol).error(kind, message=message, retry_after=retry_after)

    def _runs_hosted_tools(self) -> bool:
        dialect = self.dialect
        return bool(dialect and b"mcp" in self.body and dialect.hosted_writes(self.json or {}))

    def _has_model_shape(self) -> bool:
        if self.route.generation and self._asks_a_model():
            return True
        mentioned = [name for name in _MODEL_SHAPE if f'"{name}"'.encode() in self.body]
        return any(name in (self.json or {}) for name in mentioned)

    def _is_surely_a_model(self) -> bool:
        """`{"messages": [...]}` may be a batch of SMS, and `{"system": "billing"}` a ticket."""
        body = self.json or {}
        turns = objects(body.get("messages") or body.get("contents"))
        spoken = bool(turns) and all("role" in turn or "parts" in turn for turn in turns)
        named = isinstance(body.get("model"), str)
        return spoken + named + self.route.generation >= 2 and b'"mcp' not in self.body

    def _is_inference(self) -> bool:
        # Vertex writes what it generates to a bucket, if the request names one.
        if not self.route.inference or b'"storageUri"' in self.body:
            return False
        return self._asks_a_model() or bool(_SURELY_INFERENCE.search(self.route.path))

    def _asks_a_model(self) -> bool:
        return b'"model"' in self.body and any(field in self.body for field in _MODEL_INPUTS)
