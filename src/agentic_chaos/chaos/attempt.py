"""One request on the wire, and all that happened to it."""

from agentic_chaos.chaos.faults.base import BaseFault
from agentic_chaos.protocols.call import Call
from agentic_chaos.protocols.encoding import decode
from agentic_chaos.protocols.http import Head, Response, header, unframed
from agentic_chaos.protocols.identity import Identity, identify
from agentic_chaos.protocols.providers.conversation import ModelReply
from agentic_chaos.protocols.steps import Drop, Stall
from agentic_chaos.support.cached import cached_property
from agentic_chaos.support.redact import Redactor
from agentic_chaos.verdict.trace import Fate, Part, Source, Taint


class Attempt:
    ended: float | None = None
    fault: BaseFault | None = None
    """Set once it has fired."""
    lingered = False
    """Its fault was still in force from an earlier call."""
    outcome = ""
    """The fault's: "errored", "degraded", "delayed" or "looped"."""
    sent = False
    """The request really went out."""
    stand_in: Response | None = None
    """What a gate answered in the service's place."""
    stand_in_coding = ""
    """The Content-Encoding in which `stand_in` travels."""
    stand_in_ending: Stall | Drop | None = None
    """How `stand_in` breaks off, if it does."""
    head: Head | None = None
    """Status and headers from the real service."""
    raw: bytes | None = None
    """The real reply's body, as far as it was read and kept."""
    replacement: Response | None = None
    """What the client got, where that was not the service's reply."""
    withheld = False
    """The client got no reply at all."""
    broke: str | None = None
    """How it was cut short: a cause of `Interrupted`, or "dropped"."""
    unresolved = False
    """It was "unreachable" because its host's name was not found."""
    outwaited = False
    """The client sat through a stall for as long as we let it."""
    kept_alive = False
    """Its stall had heartbeats, so no timeout on silence could end it."""
    oversized = False
    """Its reply was too large to keep."""
    source: Source = "service"
    verbatim = True
    """False if it matched a recorded request only once noise was set aside."""
    fate: Fate | None = None
    taint: Taint | None = None
    part = Part()
    life = 0
    changed_state = False
    """For a local tool: files or databases changed while it ran."""

    def __init__(self, call: Call, index: int, started: float) -> None:
        self.call = call
        self.index = index
        self.number: int | None = index
        """Its index in a schedule, which leaves out local tools."""
        self.started = started

    @cached_property
    def identity(self) -> Identity:
        return identify(self.call)

    @cached_property
    def fingerprint(self) -> str:
        """Equal for attempts at one call. A gate sets it where this repeats another call."""
        return self.identity.key

    @property
    def served(self) -> Response | None:
        """The reply of the service or its stand-in, before any fault."""
        if self.head is None:
            return self.stand_in
        if self.raw is None:
            return Response(self.head.status, unframed(self.head.headers), b"")
        return self._decoded

    @property
    def coding(self) -> str:
        """The Content-Encoding that `served` has been taken out of."""
        if self.head is None:
            return self.stand_in_coding
        left = self.served and header(self.served.headers, "content-encoding")
        return "" if left else (header(self.head.headers, "content-encoding") or "").lower()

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
        if self.call.protocol.in_code:
            return harmful and self.outcome == "degraded"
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

    def register_secrets(self, redactor: Redactor) -> None:
        """Let `redactor` know the credentials that this attempt carried."""
        request = self.call.request
        redactor.learn_request(request, self.call.body)
        if served := self.served:
            redactor.learn_reply(request, served.headers, whole_body(self.call, served))

    @cached_property
    def _decoded(self) -> Response:
        assert self.head is not None and self.raw is not None
        body = decode(self.raw, self.head.headers)
        if body is None:  # Keep its Content-Encoding, since it stays encoded.
            return Response(*self.head, self.raw)
        return Response(self.head.status, unframed(self.head.headers), body)


def whole_body(call: Call, response: Response) -> bytes:
    """The body, and then in one piece what a model's stream spreads over its events."""
    reply = streamed_reply(call, response)
    said = [reply.text, *(each.arguments for each in reply.tool_calls)] if reply else []
    body = call.framing.readable(response.body)
    return b"\n".join([body, *(text.encode(errors="replace") for text in said)])


def streamed_reply(call: Call, response: Response) -> ModelReply | None:
    return read_reply(call, response) if call.framing.recognises(response.headers) else None


def read_reply(call: Call, response: Response | None) -> ModelReply | None:
    return call.dialect.read(response) if call.dialect and response else None
