"""A model that is slow, throttled or quietly wrong."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

from agentic_chaos.chaos.code_effects import EditResult, Fail, Injection
from agentic_chaos.chaos.effects import Delay, Effect
from agentic_chaos.chaos.faults.base import BaseFault, CountingFault
from agentic_chaos.chaos.faults.builders import edit_model_reply, refuse
from agentic_chaos.chaos.faults.damage import garble, garble_text
from agentic_chaos.chaos.faults.exceptions import RateLimitStormError, TokenTimeoutError
from agentic_chaos.chaos.hits import Site
from agentic_chaos.support import checks

if TYPE_CHECKING:
    from agentic_chaos.protocols.call import Call
    from agentic_chaos.protocols.providers.conversation import ModelReply


class TokenTimeoutFault(BaseFault):
    name = "token_timeout"
    category = "permanent"
    by_default = False
    summary = "The model hangs, then times out."

    def __init__(
        self,
        hang_seconds: float = 2.0,
        mode: str = "raise",
        *,
        probability: float = 1.0,
        seed: int | None = None,
    ) -> None:
        super().__init__(probability, seed)
        self.hang_seconds = checks.amount("hang_seconds", hang_seconds)
        self.mode = checks.choice("mode", mode, "raise", "delay")

    def in_code(self, site: Site) -> Injection:
        seconds = self.hang_seconds
        detail = {"hang_seconds": seconds, "mode": self.mode}
        if self.mode == "delay":
            return Injection(Delay(seconds), "delayed", f"Call delayed by {seconds}s", detail)
        message = f"Call timed out after {seconds}s"
        return Injection(Fail(TokenTimeoutError, seconds), "errored", message, detail)

    def applies(self, call: Call) -> bool:
        return call.kind == "model"

    def on_wire(self, call: Call) -> Effect | None:
        if self.mode == "delay":
            return Delay(self.hang_seconds)
        return refuse(call, "timeout", after=self.hang_seconds)


class RateLimitStormFault(CountingFault):
    name = "rate_limit_storm"
    category = "permanent"
    lasting = True
    by_default = False
    summary = "A burst of 429s, long enough to outlast an SDK's own retries."

    def __init__(
        self,
        burst_count: int = 3,
        retry_after: float = 1.0,
        *,
        probability: float = 1.0,
        seed: int | None = None,
    ) -> None:
        super().__init__(probability, seed)
        self.burst_count = checks.count("burst_count", burst_count)
        self.retry_after = checks.amount("retry_after", retry_after)

    def eligible(self, **_: str | None) -> bool:
        return self._hits < self.burst_count

    def in_code(self, site: Site) -> Injection | None:
        attempt, burst, wait = self.next_hit(), self.burst_count, self.retry_after
        if attempt > burst:
            return None
        failure = Fail(partial(RateLimitStormError, retry_after=wait))
        message = f"429 Too Many Requests ({attempt} of {burst}); retry after {wait}s"
        detail = {"retry_after": wait, "attempt": attempt, "burst_count": burst}
        return Injection(failure, "errored", message, detail)

    def applies(self, call: Call) -> bool:
        return self._hits < self.burst_count

    def on_wire(self, call: Call) -> Effect | None:
        if self.next_hit() > self.burst_count:
            return None
        return refuse(call, "rate_limit", retry_after=self.retry_after)


class SilentDegradationFault(BaseFault):
    name = "silent_degradation"
    category = "semantic"
    summary = "The reply looks successful, but its text is garbled."

    def __init__(
        self,
        degrade_fn: Callable[[Any], Any] | None = None,
        seed: int | None = None,
        probability: float = 1.0,
    ) -> None:
        super().__init__(probability, seed)
        if degrade_fn is not None and not callable(degrade_fn):
            raise TypeError(f"degrade_fn must be callable, not {degrade_fn!r}.")
        self.degrade_fn = degrade_fn

    def in_code(self, site: Site) -> Injection:
        effect = EditResult(self.degrade_fn or partial(garble, rng=self.rng))
        return Injection(effect, "degraded", "Result silently degraded", {})

    def applies(self, call: Call) -> bool:
        return call.dialect is not None

    def on_wire(self, call: Call) -> Effect | None:
        degrade = self.degrade_fn or partial(garble_text, rng=self.rng)

        def edit(reply: ModelReply) -> ModelReply | None:
            text = str(degrade(reply.text)) if reply.text else ""
            return None if text == reply.text else reply._replace(text=text)

        return edit_model_reply(call, edit)
