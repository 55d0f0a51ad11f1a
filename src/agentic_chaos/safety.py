"""The circuit breaker: limits that end an experiment, and the running totals behind them."""

import threading
import time
from collections import deque
from collections.abc import Callable
from typing import Any

from agentic_chaos.support import checks
from agentic_chaos.support.errors import UsageError

# Unpriced calls hold on to their replies, so their number is bounded.
_MAX_UNPRICED = 10_000


class ChaosAbortedError(RuntimeError):
    """A limit of the session's circuit breaker was reached."""


class CircuitBreaker:
    """Limits for one session. None means no limit."""

    def __init__(
        self,
        *,
        max_cost_usd: float | None = None,
        max_failure_rate: float | None = None,
        window_size: int = 20,
        min_calls: int = 1,
        max_duration_seconds: float | None = None,
        max_injections: int | None = None,
    ) -> None:
        if max_cost_usd is not None:
            checks.amount("max_cost_usd", max_cost_usd, positive=True)
        if max_failure_rate is not None:
            checks.share("max_failure_rate", max_failure_rate)
        checks.count("window_size", window_size, positive=True)
        checks.count("min_calls", min_calls, positive=True)
        if min_calls > window_size:
            raise UsageError(f"min_calls ({min_calls}) cannot exceed window_size ({window_size}).")
        if max_duration_seconds is not None:
            checks.amount("max_duration_seconds", max_duration_seconds, positive=True)
        if max_injections is not None:
            checks.count("max_injections", max_injections, positive=True)
        self.max_cost_usd = max_cost_usd
        self.max_failure_rate = max_failure_rate
        self.window_size = window_size
        self.min_calls = min_calls
        self.max_duration_seconds = max_duration_seconds
        self.max_injections = max_injections

    def __eq__(self, other: object) -> bool:
        return isinstance(other, CircuitBreaker) and vars(self) == vars(other)

    def __repr__(self) -> str:
        given = (f"{name}={value!r}" for name, value in vars(self).items() if value is not None)
        return f"CircuitBreaker({', '.join(given)})"


class Safety:
    """One session's totals, held against its own copy of a breaker. Thread-safe."""

    def __init__(
        self, breaker: CircuitBreaker | None, clock: Callable[[], float] = time.perf_counter
    ) -> None:
        if not isinstance(breaker, CircuitBreaker | None):
            raise TypeError(f"breaker must be a CircuitBreaker, not {type(breaker).__name__}.")
        self.limits = CircuitBreaker(**vars(breaker)) if breaker else CircuitBreaker()
        self.limited = breaker is not None
        self.alert = self.limits.max_duration_seconds is not None
        """False while `check` cannot raise, so that hot paths can skip it."""
        self.abort: dict[str, Any] | None = None
        self.ended = False
        self.injections = 0
        self.running: set[object] = set()
        self._admitted: set[object] = set()
        self._failed: deque[bool] = deque(maxlen=self.limits.window_size)
        self._cost = 0.0
        self._unpriced: deque[Callable[[], float]] = deque()
        self._clock = clock
        self._started = clock()
        self._lock = threading.RLock()

    @property
    def in_flight(self) -> int:
        return len(self.running)

    @property
    def cost(self) -> float:
        """US dollars: what was recorded, plus the price of intercepted calls' usage."""
        with self._lock:
            self._price_backlog()
            return self._cost

    def end(self) -> None:
        self.ended = self.alert = True

    def check(self) -> None:
        """Raise unless more work may start."""
        if self.ended:
            raise RuntimeError("The chaos session has ended. Finish this work inside its block.")
        if self.abort is not None:
            raise self._error(self.abort)
        self._check_duration()

    def add_cost(self, cost_usd: float) -> None:
        with self._lock:
            self._cost += cost_usd
            self._check_cost()

    def add_unpriced(self, price: Callable[[], float]) -> None:
        """Pricing is slow to load, so it waits until someone needs the total."""
        with self._lock:
            self._unpriced.append(price)
            if len(self._unpriced) > _MAX_UNPRICED:
                self._price_backlog()

    def admit(self, call: object = None) -> None:
        """Let a fault begin. `call` holds a place meanwhile, so slow faults cannot overshoot."""
        limit = self.limits.max_injections
        if limit is not None:
            with self._lock:
                taken = self.injections + len(self._admitted - {call})
                if taken >= limit:
                    raise self._trip("max_injections", taken)
                if call is not None:
                    self._admitted.add(call)

    def count_injection(self, call: object) -> None:
        with self._lock:
            self.injections += 1
            self._admitted.discard(call)

    def judge(self, call: object, failed: bool | None) -> None:
        """Apply the limits to a call that has ended. `failed` is None if it was abandoned."""
        with self._lock:
            self._admitted.discard(call)
            if failed is None or self.abort is not None or self.ended:
                return
            self._failed.append(failed)
            limit = self.limits.max_failure_rate
            if limit is not None and len(self._failed) >= self.limits.min_calls:
                rate = sum(self._failed) / len(self._failed)
                if rate > limit:
                    raise self._trip("max_failure_rate", rate)
            self._check_cost()
            self._check_duration()

    def _price_backlog(self) -> None:
        while self._unpriced:
            self._cost += self._unpriced.popleft()()

    def _check_cost(self) -> None:
        limit = self.limits.max_cost_usd
        # Rounded, because ten floats of 0.1 add up to just under 1.
        if limit is not None and round(self.cost, 12) >= limit:
            raise self._trip("max_cost_usd", self._cost)

    def _check_duration(self) -> None:
        limit = self.limits.max_duration_seconds
        if limit is not None and (elapsed := self._clock() - self._started) >= limit:
            raise self._trip("max_duration_seconds", elapsed)

    def _trip(self, threshold: str, observed: float) -> ChaosAbortedError:
        with self._lock:
            if self.abort is None:
                self.abort = {
                    "threshold": threshold,
                    "limit": getattr(self.limits, threshold),
                    "observed": observed,
                    "in_flight_at_abort": self.in_flight,
                }
                self.alert = True
            return self._error(self.abort)

    @staticmethod
    def _error(reason: dict[str, Any]) -> ChaosAbortedError:
        return ChaosAbortedError(f"Chaos aborted: {reason['threshold']}")
