"""Cuts off a run that will not end by itself."""

import math
import time
from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

from agentic_chaos.chaos.attempt import Attempt
from agentic_chaos.chaos.watch import Event
from agentic_chaos.trials.workload import Execution
from agentic_chaos.verdict.trace import CutOff

TICK_SECONDS = 0.1

_EXTRA_CALLS = {"model": 100, "tool": 300}
_MIN_SPIN_SECONDS = 10.0


class Usual(NamedTuple):
    """What the agent needs when nothing fails."""

    seconds: float
    calls: Counter[str]
    """By kind: "model" or "tool"."""


class Watchdog:
    """With nothing `usual` to go by, a run may take as long as it likes, unless it is in a loop.

    `patience` is the real seconds of silence that make a hang.
    """

    def __init__(
        self, run: Execution, usual: Usual | None, patience: float, on_idle: Callable[[], None]
    ) -> None:
        self._run = run
        self._usual = usual
        self._patience = patience
        self._on_idle = on_idle
        self._counts: Counter[str] = Counter()
        self._faulted = False
        self._stirred = False
        self._started = self._heard_at = time.monotonic()
        self._cpu = self._cpu_when_heard = 0.0

    def note(self, event: Event, attempt: Attempt) -> None:
        self._stirred = True
        self._faulted |= event == "hit"
        kind = attempt.call.kind
        if event == "began" and self._usual and attempt.index >= 0:
            self._count(kind, kind, self._usual.calls[kind])
        elif event == "hit" and self._usual is None:
            looped = attempt.outcome == "looped"
            self._count(attempt.call.target if looped else attempt.fingerprint, kind, 0)

    def tick(self) -> None:
        if self._usual is None:
            return
        # However slow the clean run was at any one step, a trial may be as slow, and more so.
        slack = 3 * self._usual.seconds + 5
        now, cpu_before, self._cpu = time.monotonic(), self._cpu, self._run.cpu_seconds()
        if self._stirred:
            self._stirred, self._heard_at, self._cpu_when_heard = False, now, self._cpu
        elif self._cpu - self._cpu_when_heard > max(_MIN_SPIN_SECONDS, slack):
            self._cut("spinning")
        elif now - self._heard_at > self._patience + slack:
            self._cut("silent")
        elif self._faulted and self._cpu - cpu_before < TICK_SECONDS / 10:
            self._on_idle()
        if now - self._started > 4 * self._patience + slack:
            self._cut("overdue")

    def _count(self, what: str, kind: str, usual: int) -> None:
        self._counts[what] += 1
        if self._counts[what] > usual + _EXTRA_CALLS.get(kind, math.inf):
            self._cut("model_loop" if kind == "model" else "tool_loop")

    def _cut(self, reason: CutOff) -> None:
        self._run.stop(reason)
