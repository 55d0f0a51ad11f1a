"""The handler behind every door on the wire: it numbers each call, picks its fault and logs it."""

import math
import time
from collections import deque
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from threading import RLock
from typing import TYPE_CHECKING, Any

from agentic_chaos.chaos.attempt import Attempt
from agentic_chaos.chaos.calls import CallRecord
from agentic_chaos.chaos.context import ChaosSession
from agentic_chaos.chaos.delivery import MAX_REPLY_BYTES, Delivery, Fire, Gate, Steps
from agentic_chaos.chaos.edited_replies import EditedReplies
from agentic_chaos.chaos.effects import Effect, InCode
from agentic_chaos.chaos.faults.base import BaseFault
from agentic_chaos.chaos.leasing import Leases
from agentic_chaos.chaos.tracing import traced
from agentic_chaos.protocols.call import Call
from agentic_chaos.protocols.classify import Classifier
from agentic_chaos.protocols.http import LOCAL_TOOL_URL, Request
from agentic_chaos.protocols.leases import asks_for_lease
from agentic_chaos.protocols.steps import Exchange, Hit, Respond
from agentic_chaos.safety import ChaosAbortedError
from agentic_chaos.verdict.trace import SAVED_FIELDS

if TYPE_CHECKING:
    from agentic_chaos.models import Outcome

# Bodies are read for the log only when a report asks, or when this many bytes of them are waiting.
MAX_UNREAD_BYTES = 16 << 20
MAX_NOTES = 20
HEARTBEAT_LIMIT_SECONDS = 600.0


class WireEngine:
    """With `evidence`, each call's log record says what was asked and answered.

    `stall_limit` is how long a client with no timeout is kept waiting, and `heartbeat_limit` one
    with no deadline. With `raise_aborts`, a tripped breaker raises in the client; without, it
    answers 400. `clock` is the agent's, in seconds since `epoch`, which is now by default.
    """

    def __init__(
        self,
        session: ChaosSession,
        classifier: Classifier | None = None,
        *,
        gate: Gate | None = None,
        evidence: bool = True,
        raise_aborts: bool = False,
        stall_limit: float = math.inf,
        heartbeat_limit: float = HEARTBEAT_LIMIT_SECONDS,
        clock: Callable[[], float] | None = None,
        epoch: float | None = None,
    ) -> None:
        self.session = session
        self.calls_seen = 0
        self._local_tools = 0
        self.bugs: list[str] = []
        self.uncovered: list[str] = []
        self.on_uncovered: Callable[[str], None] = lambda description: None
        """Called before that traffic is sent, while the agent waits."""
        self._classifier = classifier or Classifier()
        self._gate = gate or Gate()
        self._evidence = evidence
        self._keep = MAX_REPLY_BYTES if evidence or self._gate.keeps_replies else 0
        self._raise_aborts = raise_aborts
        self._capped = session.safety.limits.max_cost_usd is not None
        self._limits = stall_limit, heartbeat_limit
        self._leases = Leases()
        began, start = time.monotonic(), epoch or time.time()
        self._agents_time: Callable[[], float] = (lambda: start + clock()) if clock else time.time
        self._clock = clock or (lambda: time.monotonic() - began)
        self._unread: deque[tuple[_Evidence, int]] = deque()
        self._unread_bytes = 0
        self._edited = EditedReplies()
        self._lock = RLock()

    @property
    def bug(self) -> str:
        """The sentence that takes the blame off the agent, if our own code has failed."""
        return f"agentic-chaos itself failed, not your agent: {self.bugs[0]}" if self.bugs else ""

    def open(self, request: Request) -> Exchange | None:
        meant = self._gate.local_tool(request) if request.url == LOCAL_TOOL_URL else request
        if meant is None:
            return None
        call = self._classifier.classify(meant)
        return self._pass(call) if call.kind == "other" else self._exchange(call)

    def report_bug(self, description: str) -> None:
        _note(self.bugs, description)

    def report_uncovered(self, description: str) -> None:
        _note(self.uncovered, description)
        self.on_uncovered(description)

    def _pass(self, call: Call) -> Steps:
        attempt = Attempt(call, -1, self._clock())
        self._gate.began(attempt)
        try:
            yield from self._delivery(attempt, _never).steps(None)
        finally:
            attempt.ended = self._clock()
        if call.protocol.lists_tools and attempt.served:
            self._classifier.learn(call, attempt.served)
        self._gate.ended(attempt)

    def _exchange(self, call: Call) -> Steps:
        record = None
        try:
            with self._lock:
                record = self.session.begin("call", None, call.label)
                self.calls_seen += 1
                attempt = Attempt(call, record.sequence - 1, self._clock())
                call.setting = self._leases.setting_of(call, self._agents_time())
                is_local = call.protocol.is_local_tool
                attempt.number = None if is_local else attempt.index - self._local_tools
                self._local_tools += is_local
                self._gate.began(attempt)
                fault, effect = self._choose(attempt, record)
        except ChaosAbortedError as abort:
            if record is not None:
                self._finish(record, type(abort).__name__)
            if self._raise_aborts:
                raise
            yield Respond(call.error("bad_request", message=str(abort)))
            return
        evidence = None
        if self._evidence and record.kept:
            record.extra = evidence = _Evidence(attempt, self.session)
        fire = partial(self._fire, attempt, record, fault) if fault else _never
        answered = False
        try:
            yield from self._delivery(attempt, fire).steps(effect)
            answered = True
        finally:
            attempt.ended = self._clock()
            if evidence:
                self._postpone(evidence, len(call.request.body) + len(attempt.raw or b""))
            self._gate.ended(attempt)
            if self._capped and call.kind == "model" and attempt.landed and not record.price():
                _note(self.uncovered, f"the cost of {call.label}, which has no price or no usage")
            cancelled = not answered or (attempt.broke == "closed" and attempt.status is None)
            error_type = _error_type(attempt) if answered else "closed"
            self._finish(record, error_type, abandoned=cancelled and attempt.fault is None)

    def _delivery(self, attempt: Attempt, fire: Fire) -> Delivery:
        keep = self._keep
        if asks_for_lease(attempt.call):
            keep = MAX_REPLY_BYTES
            with self._lock:
                self._leases.expect(attempt)
        return Delivery(attempt, self._gate, fire, keep, *self._limits, self._edited)

    def _choose(
        self, attempt: Attempt, record: CallRecord
    ) -> tuple[BaseFault | None, Effect | None]:
        call = attempt.call
        for fault in self.session.chooser.on_wire(call, attempt.number):
            if self.session.dry_run:
                self.session.plan_hit(record, fault.name)
                return None, None
            interrupts = fault.category == "interruption"
            if interrupts and not self._gate.can_interrupt:
                continue
            attempt.lingered = fault.lingers(call)
            in_code = call.protocol.in_code and not interrupts
            effect = _in_code(fault) if in_code else fault.on_wire(call)
            if effect is not None:
                self.session.admit_injection(record)
                return fault, effect
        return None, None

    def _fire(
        self,
        attempt: Attempt,
        record: CallRecord,
        fault: BaseFault,
        symptom: str,
        detail: Mapping[str, object] | None,
    ) -> Hit:
        attempt.fault = fault
        attempt.outcome = outcome = _outcome(fault, symptom, attempt.call)
        self.session.chooser.fired(
            fault, attempt.call.target, in_code=attempt.call.protocol.in_code
        )
        self._edited.note(attempt)
        self._gate.hit(attempt)
        url = self.session.redactor.text(attempt.call.request.url)
        facts = {"index": attempt.index, "url": url, **(detail or {})}
        self.session.record_hit(record, fault.name, outcome, fault.describe(), facts)
        return Hit(fault.name)

    def _finish(
        self, record: CallRecord, error_type: str | None, *, abandoned: bool = False
    ) -> None:
        # The client has its reply by now. An abort stands, and stops the next call.
        with suppress(ChaosAbortedError):
            self.session.finish(record, error_type, abandoned=abandoned)

    def _postpone(self, evidence: "_Evidence", size: int) -> None:
        with self._lock:
            self._unread.append((evidence, size))
            self._unread_bytes += size
            while self._unread_bytes > MAX_UNREAD_BYTES:
                oldest, size = self._unread.popleft()
                self._unread_bytes -= size
                oldest()


class _Evidence:
    """The wire's part of a log record. Once read, it lets go of the bodies."""

    def __init__(self, attempt: Attempt, session: ChaosSession) -> None:
        self._session = session
        self._source: Attempt | dict[str, Any] = attempt

    def __call__(self) -> dict[str, Any]:
        attempt = self._source
        if isinstance(attempt, dict):
            return attempt
        attempt.register_secrets(self._session.redactor)
        ended = attempt.ended is not None
        call = attempt.call
        evidence: dict[str, Any] = dict(zip(SAVED_FIELDS, traced(attempt), strict=False))
        evidence |= {"method": call.request.method, "url": call.request.url}
        billed = call.dialect and ended and attempt.served and call.dialect.read(attempt.served)
        if billed and billed.usage:
            evidence |= {"model": call.model, "usage": billed.usage.counts()}
        if ended:
            self._source = evidence
        return evidence


def _in_code(fault: BaseFault) -> InCode:
    import json

    from agentic_chaos.support.signatures import signature

    names = signature(type(fault)).parameters.keys() - {"probability", "seed"}
    return InCode(fault.name, json.dumps({n: getattr(fault, n) for n in names}, sort_keys=True))


def _outcome(fault: BaseFault, symptom: str, call: Call) -> "Outcome":
    if symptom == "wait":
        return "delayed"
    if symptom == "error" or (fault.category == "transient" and call.streamed):
        return "errored"
    return "looped" if fault.loops else "degraded"


def _error_type(attempt: Attempt) -> str | None:
    if not attempt.errored:
        return None
    status = attempt.status
    return f"HTTP {status}" if status and status >= 400 else attempt.broke or "error in reply"


def _never(symptom: str, detail: object) -> Hit:
    raise AssertionError("No fault was chosen.")


def _note(notes: list[str], text: str) -> None:
    if text not in notes and len(notes) < MAX_NOTES:
        notes.append(text)
