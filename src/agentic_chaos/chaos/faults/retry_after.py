"""A model's 429 whose Retry-After is legal, and is not a few seconds."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from agentic_chaos.chaos.effects import Effect, Refuse
from agentic_chaos.chaos.faults.base import BaseFault
from agentic_chaos.chaos.faults.builders import error_reply
from agentic_chaos.protocols.http import Response, with_header
from agentic_chaos.protocols.service import http_date

if TYPE_CHECKING:
    from agentic_chaos.protocols.call import Call

_SHORT_SECONDS = 2
_THREE_DAYS = 3 * 86_400


class RetryAfterDateFault(BaseFault):
    name = "retry_after_date"
    category = "transient"
    rare = True
    summary = "429, with a Retry-After that is an HTTP date."
    remedy = "Retry-After holds seconds or an HTTP date. Read both, wait, and try again."

    def applies(self, call: Call) -> bool:
        return _reads_retry_after(call)

    def on_wire(self, call: Call) -> Effect | None:
        # A date has whole seconds. This leaves a client that rounds its wait down no less to wait.
        now = round(call.setting.time)
        status, headers, body = _limited(call, _SHORT_SECONDS, http_date(now + _SHORT_SECONDS + 1))
        return Refuse(Response(status, with_header(headers, "date", http_date(now)), body))


class RetryAfterHugeFault(BaseFault):
    name = "retry_after_huge"
    category = "permanent"
    lasting = rare = True
    summary = "429, with a Retry-After of three days."
    remedy = "Put a limit on what Retry-After may ask for. Past it, stop or fall back."

    def __init__(self, probability: float = 1.0, seed: int | None = None) -> None:
        super().__init__(probability, seed)
        self._lifts_at: dict[str, float] = {}

    def applies(self, call: Call) -> bool:
        in_force = call.setting.time < self._lifts_at.get(call.target, math.inf)
        return _reads_retry_after(call) and in_force

    def on_wire(self, call: Call) -> Effect | None:
        now = math.floor(call.setting.time)
        left = math.ceil(self._lifts_at.setdefault(call.target, now + _THREE_DAYS) - now)
        return Refuse(_limited(call, left, str(left)))


def _reads_retry_after(call: Call) -> bool:
    return call.dialect.sends_retry_after if call.dialect else call.kind == "model"


def _limited(call: Call, seconds: int, spelled: str) -> Response:
    """Some providers give the wait only in the body. Their gateways add the header."""
    error = error_reply(call, "rate_limit", retry_after=seconds)
    return error._replace(headers=with_header(error.headers, "retry-after", spelled))
