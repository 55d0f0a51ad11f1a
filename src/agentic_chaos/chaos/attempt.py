"""One request on the wire, and all that happened to it."""

from typing import NamedTuple

from agentic_chaos.chaos.faults.base import BaseFault
from agentic_chaos.protocols.call import Call
from agentic_chaos.protocols.encoding import decode
from agentic_chaos.protocols.http import Head, Response, unframed
from agentic_chaos.protocols.identity import fingerprint, leaves
from agentic_chaos.protocols.json_data import digest
from agentic_chaos.protocols.providers.conversation import ModelReply
from agentic_chaos.protocols.service import retry_after, status_kind
from agentic_chaos.support.cached import cached_property
from agentic_chaos.support.redact import Redactor


class Facts(NamedTuple):
    """What the rules of the wire judge, and a saved report keeps of each call."""

    number: int
    role: str
    label: str
    fingerprint: str
    started_s: float
    ended_s: float
    http_status: int | None
    failed: bool
    """The client did not get a whole, successful reply."""
    fault: str | None
    fault_class: str | None
    write: bool
    landed: bool
    idempotent: bool
    idempotency_key: str | None
    """A digest of it."""
    retry_after: float | None
    error_kind: str | None
    history_error: str | None


class Attempt:
    ended: float | None = None
    fault: BaseFault | None = None
    """Set once it has fired."""
    outcome = ""
    """The fault's: "errored", "degraded", "delayed" or "looped"."""
    sent = False
    """The request really went out."""
    stand_in: Response | None = None
    """What a gate answered in the service's place."""
    head: Head | None = None
    """The real reply's."""
    raw: bytes | None = None
    """The real reply's body, as far as it was read and kept."""
    replacement: Response | None = None
    """What the client got, where that was not the service's reply."""
    withheld = False
    """The client got no reply at all."""
    broke: str | None = None
    """How it was cut short: a cause of `Interrupted`, or "dropped"."""
    outwaited = False
    """The client sat through a stall for as long as we let it."""

    def __init__(self, call: Call, index: int, started: float) -> None:
        self.call = call
        self.index = index
        self.started = started

    @property
    def served(self) -> Response | None:
        """The reply of the service or its stand-in, before any fault."""
        if self.head is None:
            return self.stand_in
        if self.raw is None:
            return Response(self.head.status, unframed(self.head.headers), b"")
        return self._decoded

    @property
    def delivered(self) -> Response | None:
        return None if self.withheld else self.replacement or self.served

    @property
    def status(self) -> int | None:
        answer = None if self.withheld else self.replacement or self.head or self.stand_in
        return answer.status if answer else None

    @property
    def damaged(self) -> bool:
        """The client got a reply that looked like one, and was not what the service said."""
        harmful = self.fault is not None and self.fault.category != "harmless"
        return harmful and self.replacement is not None and self.replacement.status < 300

    @property
    def errored(self) -> bool:
        """The client's library shows it as an error."""
        if self.status is None or self.status >= 400 or self.outcome == "errored":
            return True
        if self.broke not in (None, "closed"):
            return True
        protocol = self.call.protocol
        return protocol.errors_in_body and not protocol.succeeded(self.delivered)

    @property
    def landed(self) -> bool:
        """The service carried the call out, or may have."""
        if served := self.served:
            return self.call.protocol.succeeded(served) or (served.status < 400 and not served.body)
        return self.sent and self.broke != "unreachable"

    @cached_property
    def model_reply(self) -> ModelReply | None:
        """What the model told the client. Ask only once the attempt has ended."""
        return read_reply(self.call, self.delivered)

    def teach(self, redactor: Redactor) -> None:
        """Let `redactor` know the credentials that this attempt carried."""
        redactor.learn_headers(self.call.request.headers)
        redactor.learn_carried(self.call.request.url)
        if self.call.kind == "tool":
            redactor.learn_fields(leaves(self.call.json or {}))
        if self.head:
            redactor.learn_headers(self.head.headers)

    def facts(self, known: tuple[str, str | None] | None = None) -> Facts:
        """`known` is the fingerprint and history error, from a caller that has them at hand."""
        call, status = self.call, self.status
        identity, rejection = known or (fingerprint(call), history_error(call))
        refusal = self.delivered if status and status >= 400 else None
        key = call.idempotency_key if call.write else None
        return Facts(
            number=self.index,
            role=call.kind,
            label=call.label,
            fingerprint=identity,
            started_s=self.started,
            ended_s=self.started if self.ended is None else self.ended,
            http_status=status,
            failed=self.errored or (self.damaged and self.outcome != "looped"),
            fault=self.fault.name if self.fault else None,
            fault_class=self.fault.category if self.fault else None,
            write=call.write,
            landed=call.write and self.landed,
            idempotent=call.idempotent,
            idempotency_key=key and digest(key),
            retry_after=retry_after(refusal.headers) if refusal else None,
            error_kind=_error_kind(call, refusal) if refusal else None,
            history_error=rejection,
        )

    @cached_property
    def _decoded(self) -> Response:
        assert self.head is not None and self.raw is not None
        body = decode(self.raw, self.head.headers)
        if body is None:  # Keep its Content-Encoding, since it stays encoded.
            return Response(*self.head, self.raw)
        return Response(self.head.status, unframed(self.head.headers), body)


def read_reply(call: Call, response: Response | None) -> ModelReply | None:
    return call.dialect.read(response) if call.dialect and response else None


def history_error(call: Call) -> str | None:
    return call.dialect.history_error(call.json or {}) if call.dialect else None


def _error_kind(call: Call, response: Response) -> str | None:
    return call.dialect.error_kind(response) if call.dialect else status_kind(response.status)
