"""A service that answers with an error status, once or for good."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, ClassVar

from agentic_chaos.chaos.code_effects import Fail, Injection
from agentic_chaos.chaos.effects import Effect, Refuse
from agentic_chaos.chaos.faults.base import BaseFault
from agentic_chaos.chaos.faults.builders import html_page, refuse
from agentic_chaos.chaos.faults.exceptions import RateLimitStormError
from agentic_chaos.chaos.faults.service_errors import ServiceError
from agentic_chaos.chaos.hits import Site
from agentic_chaos.protocols.service import SERVICE_ERRORS
from agentic_chaos.support import checks

if TYPE_CHECKING:
    from agentic_chaos.protocols.call import Call


class StatusFault(BaseFault):
    error_kind: ClassVar[str]

    def applies(self, call: Call) -> bool:
        return call.protocol.has_statuses

    def on_wire(self, call: Call) -> Effect | None:
        return refuse(call, self.error_kind)

    def in_code(self, site: Site) -> Injection:
        status, phrase = SERVICE_ERRORS[self.error_kind]
        failure = Fail(partial(ServiceError, kind=self.error_kind))
        return Injection(failure, "errored", f"{status} {phrase}", {"status_code": status})


class RateLimitFault(StatusFault):
    name = "rate_limit"
    category = "transient"
    summary = "429, with a Retry-After."
    error_kind = "rate_limit"

    def __init__(
        self, *, retry_after: float = 2.0, probability: float = 1.0, seed: int | None = None
    ) -> None:
        super().__init__(probability, seed)
        self.retry_after = checks.amount("retry_after", retry_after)

    def on_wire(self, call: Call) -> Effect | None:
        return refuse(call, self.error_kind, retry_after=self.retry_after)

    def in_code(self, site: Site) -> Injection:
        failure = Fail(partial(RateLimitStormError, retry_after=self.retry_after))
        detail = {"status_code": 429, "retry_after": self.retry_after}
        return Injection(failure, "errored", "429 Too Many Requests", detail)


class ServerErrorFault(StatusFault):
    name = "server_error"
    category = "transient"
    summary = "500, an internal error."
    error_kind = "server_error"


class OverloadedFault(StatusFault):
    name = "overloaded"
    category = "transient"
    summary = "503, or 529 from Anthropic."
    error_kind = "overloaded"


class GatewayHtmlFault(StatusFault):
    name = "gateway_html"
    category = "transient"
    summary = "502, with a gateway's HTML page."
    error_kind = "bad_gateway"

    def on_wire(self, call: Call) -> Effect | None:
        return Refuse(html_page(502, "502 Bad Gateway"))


class QuotaExhaustedFault(StatusFault):
    name = "quota_exhausted"
    category = "permanent"
    lasting = lasting_in_code = True
    summary = "The account is out of credit, and says so in what looks like a rate limit."
    error_kind = "quota"

    def applies(self, call: Call) -> bool:
        return call.kind == "model"


class ModelNotFoundFault(StatusFault):
    name = "model_not_found"
    category = "permanent"
    lasting = lasting_in_code = True
    summary = "The model has been retired."
    error_kind = "model_not_found"

    def applies(self, call: Call) -> bool:
        return call.kind == "model"


class OutageFault(StatusFault):
    name = "outage"
    category = "permanent"
    lasting = lasting_in_code = True
    summary = "The model or tool is unavailable from this call on."
    error_kind = "unavailable"

    def applies(self, call: Call) -> bool:
        return True
