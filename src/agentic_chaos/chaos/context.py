"""The session, which guards and logs calls from every door, and how code finds the active one."""

from __future__ import annotations

import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from datetime import datetime, timezone
from functools import cached_property
from itertools import count
from typing import TYPE_CHECKING, Any

from agentic_chaos.chaos.calls import MAX_RECORDS, CallLog, CallRecord
from agentic_chaos.chaos.faults.base import BaseFault
from agentic_chaos.chaos.hits import HitRecord, Site
from agentic_chaos.chaos.selection import Selector
from agentic_chaos.safety import CircuitBreaker, Safety
from agentic_chaos.support import checks

if TYPE_CHECKING:
    from agentic_chaos.chaos.schedule import Schedule
    from agentic_chaos.models import AgentTopology, ChaosEvent, ChaosReport, Outcome
    from agentic_chaos.support.redact import Redactor


class ChaosSession:
    """One experiment. Thread-safe; does no I/O and never sleeps. `chaos_session` activates one."""

    standby = False
    """True for a session of ours that only stands in while the user has none."""

    def __init__(
        self,
        faults: Iterable[BaseFault],
        *,
        breaker: CircuitBreaker | None = None,
        dry_run: bool = False,
        max_events: int | None = None,
        schedule: Schedule | None = None,
        clock: Callable[[], float] = time.perf_counter,
    ) -> None:
        self.faults = list(faults)
        self.dry_run = dry_run
        self.selector = Selector(self.faults, schedule, dry_run=dry_run)
        self.chooser = self.selector.chooser
        self.started_at = datetime.now(timezone.utc)
        self.calls = CallLog(self.started_at, clock())
        self.safety = Safety(breaker, clock)
        self.planned_events: list[dict[str, Any]] = []
        self.event_counts: Counter[str] = Counter()
        """Events by fault, those past `max_events` included."""
        self.planned_counts: Counter[str] = Counter()
        """The same for what a dry run would have injected."""
        self.on_hit: Callable[[str, str, dict[str, Any]], None] | None = None
        self.trackers: list[Any] = []
        """The topology trackers activated during the session, in any thread or task."""
        self.cleanups = ExitStack()
        self._max_events = float("inf") if max_events is None else max_events
        self._clock = clock
        self._sequence = count(1)
        self._hits: list[HitRecord] = []
        self._events: list[ChaosEvent] | None = None
        self._lock = threading.RLock()

    @property
    def events(self) -> list[ChaosEvent]:
        """A live list. Until it is first read, hits are kept in their cheap form."""
        with self._lock:
            if self._events is None:
                self._events = [hit.event for hit in self._hits]
            return self._events

    @cached_property
    def redactor(self) -> Redactor:
        from agentic_chaos.support.redact import Redactor

        return Redactor()

    def begin(self, kind: str, step_id: str | None, step_name: str | None) -> CallRecord:
        """Log the start of a "call" or "stream". Raises if the session is aborted or over."""
        safety = self.safety
        if safety.alert:
            safety.check()
        record = CallRecord(next(self._sequence), kind, step_id, step_name, self._clock())
        safety.running.add(record)
        if record.sequence <= MAX_RECORDS:
            self.calls.records.append(record)
        else:
            with self._lock:
                self.calls.dropped += 1
        return record

    def finish(
        self, record: CallRecord, error_type: str | None, *, abandoned: bool = False
    ) -> None:
        """Log the end. Raises the abort if this call trips the breaker, unless `abandoned`."""
        record.error_type = error_type
        record.ended = self._clock()
        safety = self.safety
        safety.running.discard(record)
        if record.extra is not None:
            safety.add_unpriced(record.price)
        if safety.limited:
            safety.judge(record, None if abandoned else error_type is not None)

    def admit_injection(self, record: CallRecord | None = None) -> None:
        """Raises the abort past `max_injections`. A `record` holds its place until it finishes."""
        if not self.dry_run:
            self.safety.admit(record)

    def record_hit(
        self,
        record: CallRecord,
        fault_type: str,
        outcome: Outcome,
        message: str,
        detail: dict[str, Any],
    ) -> HitRecord:
        site = Site(record.step_id, record.step_name)
        hit = HitRecord(fault_type, outcome, message, detail, site)
        self.add_hit(record, hit)
        return hit

    def add_hit(self, record: CallRecord, hit: HitRecord) -> None:
        record.hit = hit
        self.safety.count_injection(record)
        with self._lock:
            self.event_counts[hit.fault_type] += 1
            if len(self._hits) < self._max_events:
                self._hits.append(hit)
                if self._events is not None:
                    self._events.append(hit.event)
        if self.on_hit is not None:
            self.on_hit(hit.fault_type, hit.message, hit.detail)

    def plan_hit(self, record: CallRecord, fault_type: str) -> None:
        with self._lock:
            self.planned_counts[fault_type] += 1
        if len(self.planned_events) < self._max_events:
            self.planned_events.append(
                {
                    "fault_type": fault_type,
                    "step_id": record.step_id,
                    "step_name": record.step_name,
                    "outcome": "would_inject",
                }
            )

    def record_cost(self, cost_usd: float) -> None:
        """Add to the session's cost. Raises the abort at `max_cost_usd`."""
        self.safety.add_cost(checks.amount("cost_usd", cost_usd))

    def record_usage(
        self,
        *,
        input_tokens: int,
        output_tokens: int,
        input_usd_per_million: float,
        output_usd_per_million: float,
    ) -> None:
        checks.amount("input_tokens", input_tokens)
        checks.amount("output_tokens", output_tokens)
        checks.amount("input_usd_per_million", input_usd_per_million)
        checks.amount("output_usd_per_million", output_usd_per_million)
        micro_usd = input_tokens * input_usd_per_million + output_tokens * output_usd_per_million
        self.record_cost(micro_usd / 1_000_000)

    def events_as_json(self) -> list[dict[str, Any]]:
        from agentic_chaos.chaos.reporting import events_json

        return events_json(self.events, self._informed_redactor())

    def report_fields(self) -> dict[str, Any]:
        """The report's fields from `aborted` to `calls_dropped`."""
        return self._report_fields(self._informed_redactor())

    def to_report(
        self,
        name: str,
        *,
        end_time: datetime | None = None,
        error: BaseException | None = None,
        agent_topology: dict[str, Any] | AgentTopology | None = None,
        run: dict[str, Any] | None = None,
    ) -> ChaosReport:
        """A snapshot with credentials removed. `error` is what escaped the agent, if anything."""
        end_time = end_time or datetime.now(timezone.utc)  # Before the import, which is slow.
        from agentic_chaos.chaos.reporting import error_json, events_json
        from agentic_chaos.models import AgentTopology, ChaosReport

        redactor = self._informed_redactor()
        if isinstance(agent_topology, AgentTopology):
            agent_topology = agent_topology.as_json()
        return ChaosReport(
            name=redactor.json(name),
            start_time=self.started_at,
            end_time=end_time,
            chaos_events=events_json(self.events, redactor),
            agent_topology=redactor.json(agent_topology),
            unhandled_error=None if error is None else redactor.json(error_json(error)),
            run=redactor.json(run),
            **self._report_fields(redactor),
        )

    def _informed_redactor(self) -> Redactor:
        """Reading an intercepted call's evidence teaches the redactor what that call carried."""
        for record in tuple(self.calls.records):
            if record.extra:
                record.extra()
        return self.redactor

    def _report_fields(self, redactor: Redactor) -> dict[str, Any]:
        from agentic_chaos.chaos.reporting import redacted

        safety = self.safety
        return {
            "aborted": safety.abort is not None,
            "abort_reason": safety.abort and dict(safety.abort),
            "dry_run": self.dry_run,
            "planned_events": redacted(list(self.planned_events), redactor),
            "cost_usd": safety.cost,
            "injections": safety.injections,
            "in_flight": safety.in_flight,
            "calls": redacted(self.calls.as_json(), redactor),
            "calls_dropped": self.calls.dropped,
        }

    @contextmanager
    def bound(self) -> Iterator[ChaosSession]:
        """Make this the session of the current thread or task, whatever context that began in."""
        outer = _in_context.get()
        _in_context.set(self)
        try:
            yield self
        finally:
            # No token: an async fixture may leave in another context than it entered.
            _in_context.set(outer)

    @contextmanager
    def process_wide(self) -> Iterator[ChaosSession]:
        """Make this the session of every thread and task that has none of its own."""
        fallbacks.insert(0 if self.standby else len(fallbacks), self)
        try:
            yield self
        finally:
            fallbacks.remove(self)


_in_context: ContextVar[ChaosSession | None] = ContextVar("chaos_session", default=None)

# `context_session() or fallbacks` is the whole cost of a wrapper in production.
context_session = _in_context.get
fallbacks: list[ChaosSession] = []


def serving_session() -> ChaosSession | None:
    """The session that a call made here goes to. If that has ended, the call will raise."""
    return context_session() or next(reversed(fallbacks), None)


def get_active_session() -> ChaosSession | None:
    session = serving_session()
    return None if session is None or session.standby or session.safety.ended else session
