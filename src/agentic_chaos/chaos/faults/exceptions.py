"""What faults raise around a Python callable."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from agentic_chaos.chaos.hits import HitRecord

if TYPE_CHECKING:
    from agentic_chaos.models.chaos_event import ChaosEvent


class ChaosFaultError(Exception):
    """An injected failure. `event` is the object that the session recorded."""

    kind: str | None = None
    """A dialect's error kind, or "connection": picks the SDK's class under a provider patch."""

    def __init__(self, message: str, event: ChaosEvent | HitRecord) -> None:
        self.args = (message,)
        self._event = event

    @property
    def event(self) -> ChaosEvent:
        return self._event.event if isinstance(self._event, HitRecord) else self._event

    @event.setter
    def event(self, event: ChaosEvent) -> None:
        self._event = event

    def __reduce__(self) -> tuple[Any, ...]:
        # Subclasses take other arguments, so unpickling must not call __init__.
        state = {**vars(self), "_event": self.event}
        return Exception.__new__, (type(self),), {**state, "args": self.args}


class TokenTimeoutError(ChaosFaultError):
    kind = "timeout"


class RateLimitStormError(ChaosFaultError):
    kind = "rate_limit"

    def __init__(
        self, message: str, event: ChaosEvent | HitRecord, retry_after: float = 1.0
    ) -> None:
        super().__init__(message, event)
        self.retry_after = retry_after


class AuthError(ChaosFaultError):
    def __init__(self, message: str, event: ChaosEvent | HitRecord, status_code: int = 401) -> None:
        super().__init__(message, event)
        self.status_code = status_code
        self.kind = "forbidden" if status_code == 403 else "auth"


class ContextLengthError(ChaosFaultError):
    kind = "context"
    status_code = 400
    code = "context_length_exceeded"


class StreamHangError(ChaosFaultError):
    kind = "timeout"


class ToolCallFailureError(ChaosFaultError):
    pass


class InfiniteLoopError(ChaosFaultError):
    """For an agent's own loop guard to raise. No fault raises it."""
