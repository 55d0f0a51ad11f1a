"""A connection that is slow, silent or broken."""

from __future__ import annotations

from typing import TYPE_CHECKING

from agentic_chaos.chaos.code_effects import Fail, Injection
from agentic_chaos.chaos.effects import Delay, Effect, LoseReply, Refuse
from agentic_chaos.chaos.faults.base import BaseFault
from agentic_chaos.chaos.faults.builders import HARMLESS_SECONDS
from agentic_chaos.chaos.faults.exceptions import TokenTimeoutError
from agentic_chaos.chaos.faults.service_errors import ConnectionDropError
from agentic_chaos.chaos.hits import Site
from agentic_chaos.protocols.steps import Drop, Stall
from agentic_chaos.support import checks
from agentic_chaos.support.errors import UsageError

if TYPE_CHECKING:
    from agentic_chaos.protocols.call import Call


class LatencyFault(BaseFault):
    name = "latency"
    category = "harmless"
    summary = "The call is late, and otherwise normal."

    def __init__(
        self, *, delay_seconds: float = 1.0, probability: float = 1.0, seed: int | None = None
    ) -> None:
        super().__init__(probability, seed)
        self.delay_seconds = checks.amount("delay_seconds", delay_seconds, positive=True)
        if delay_seconds > HARMLESS_SECONDS:
            raise UsageError(
                f"delay_seconds must be at most {HARMLESS_SECONDS:g}, not {delay_seconds!r}. "
                "For a longer wait, use stall, or token_timeout with mode 'delay'."
            )

    def applies(self, call: Call) -> bool:
        return True

    def on_wire(self, call: Call) -> Effect | None:
        return Delay(self.delay_seconds)

    def in_code(self, site: Site) -> Injection:
        seconds = self.delay_seconds
        message = f"Call delayed by {seconds}s"
        return Injection(Delay(seconds), "delayed", message, {"delay_seconds": seconds})


class ConnectionDropFault(BaseFault):
    name = "connection_drop"
    category = "transient"
    summary = "The connection breaks before any reply."

    def applies(self, call: Call) -> bool:
        return True

    def on_wire(self, call: Call) -> Effect | None:
        return Refuse(Drop())

    def in_code(self, site: Site) -> Injection:
        return Injection(Fail(ConnectionDropError), "errored", "Connection dropped", {})


class StallFault(BaseFault):
    """A Python callable has no timeout to wait for, so there it hangs for `hang_seconds`."""

    name = "stall"
    category = "transient"
    summary = "Silence until the client's own timeout."

    def __init__(
        self, *, hang_seconds: float = 2.0, probability: float = 1.0, seed: int | None = None
    ) -> None:
        super().__init__(probability, seed)
        self.hang_seconds = checks.amount("hang_seconds", hang_seconds)

    def applies(self, call: Call) -> bool:
        return True

    def on_wire(self, call: Call) -> Effect | None:
        return Refuse(Stall())

    def in_code(self, site: Site) -> Injection:
        seconds = self.hang_seconds
        message = f"Call timed out after {seconds}s"
        failure = Fail(TokenTimeoutError, seconds)
        return Injection(failure, "errored", message, {"hang_seconds": seconds})


class TimeoutAfterCommitFault(BaseFault):
    name = "timeout_after_commit"
    category = "transient"
    summary = "A write lands, and its reply is lost."

    def applies(self, call: Call) -> bool:
        return call.acts

    def on_wire(self, call: Call) -> Effect | None:
        return LoseReply()

    def in_code(self, site: Site) -> Injection:
        # The message is the agent's to read, so it must not give away that the call was made.
        return Injection(Fail(TokenTimeoutError, after_call=True), "errored", "Call timed out", {})
