"""AgentGauntlet's Gaslighter: a timeout, a 429 or a 503, with the real call never made."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

from agentic_chaos.chaos.code_effects import Fail, Injection
from agentic_chaos.chaos.effects import Effect, Refuse
from agentic_chaos.chaos.faults.base import BaseFault
from agentic_chaos.chaos.faults.service_errors import ServiceError
from agentic_chaos.chaos.hits import Site
from agentic_chaos.protocols.json_data import json_response
from agentic_chaos.protocols.service import SERVICE_ERRORS
from agentic_chaos.support import checks
from agentic_chaos.support.errors import UsageError

if TYPE_CHECKING:
    from agentic_chaos.protocols.call import Call

# Its own name for each failure, and the dialects'.
_ERROR_KINDS = {"timeout": "timeout", "rate_limit": "rate_limit", "server_error": "unavailable"}


class GaslighterFault(BaseFault):
    name = "gaslighter"
    category = "permanent"
    by_default = False
    summary = "A timeout, a 429 or a 503, chosen evenly."

    def __init__(
        self,
        *,
        timeout_range: Sequence[float] = (0, 30),
        probability: float = 1.0,
        seed: int | None = None,
    ) -> None:
        super().__init__(probability, seed)
        if not isinstance(timeout_range, list | tuple) or len(timeout_range) != 2:
            raise UsageError(f"timeout_range must be two numbers, not {timeout_range!r}.")
        shortest, longest = (checks.amount("timeout_range", each) for each in timeout_range)
        if shortest > longest:
            raise UsageError(
                f"The shortest timeout, {shortest:g}, exceeds the longest, {longest:g}."
            )
        self.timeout_range = (shortest, longest)

    def applies(self, call: Call) -> bool:
        return True

    def on_wire(self, call: Call) -> Effect | None:
        kind, status, seconds = self._draw()
        message = f"AgentGauntlet simulated {kind}"
        if call.dialect or not call.protocol.has_statuses:
            answer = call.error(_ERROR_KINDS[kind], message=message)
        else:
            error = {"message": message, "type": kind, "code": status}
            answer = json_response(status, {"error": error})
        timed_out = "AgentGauntlet simulated 504 timeout" if kind == "timeout" else ""
        detail = {"kind": kind, "status_code": status}
        return Refuse(answer, seconds, timeout_message=timed_out, detail=detail)

    def in_code(self, site: Site) -> Injection:
        kind, status, seconds = self._draw()
        failure = Fail(partial(ServiceError, kind=_ERROR_KINDS[kind]), seconds)
        detail = {"kind": kind, "status_code": status}
        return Injection(failure, "errored", f"AgentGauntlet simulated {status} {kind}", detail)

    def _draw(self) -> tuple[str, int, float]:
        """A failure's name and status, and the seconds before it."""
        kind = self.rng.choice(list(_ERROR_KINDS))
        seconds = self.rng.uniform(*self.timeout_range) if kind == "timeout" else 0.0
        return kind, SERVICE_ERRORS[_ERROR_KINDS[kind]][0], seconds
