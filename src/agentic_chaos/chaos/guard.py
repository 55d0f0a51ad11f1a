"""Keeps injected faults from doing real harm: no write twice, and none with damaged values."""

from collections import deque
from collections.abc import Callable
from math import inf

from agentic_chaos.chaos.attempt import Attempt
from agentic_chaos.chaos.taint import misreading_in, taint_of
from agentic_chaos.chaos.tracing import traced
from agentic_chaos.chaos.watch import Watch, context_of
from agentic_chaos.protocols.action import UnseenContext, is_same_action
from agentic_chaos.protocols.http import Request, Response
from agentic_chaos.protocols.scope import Scope
from agentic_chaos.protocols.steps import Wait
from agentic_chaos.verdict.trace import Fate, TracedCall
from agentic_chaos.verdict.writes import faults_after, is_provoked

_POLL = Wait(0.02)
# How long a repeat waits for a client that has the first reply's head to read its body.
_BODY_SECONDS = 1.0

_EXPLANATIONS: dict[Fate, str] = {
    "held back": "it repeats a write that has landed",
    "doubted": "it may repeat a write that has landed, with other ids or wording",
    "refused": "it has a value from a damaged reply",
    "not sent": "trials would repeat it",
}


class WriteGuard(Watch):
    """For one run. It tells `notify` of each write that it keeps back. If `sealed`, that is all."""

    def __init__(
        self, scope: Scope, notify: Callable[[str], None], *, sealed: bool = False
    ) -> None:
        super().__init__()
        self._scope = scope
        # A fault can provoke a write outside `--target` just as well.
        self._untargeted = scope._replace(target=()).classifier()
        self._notify = notify
        self._sealed = sealed
        self._faulted = False
        self._admitted: list[Attempt] = []
        self._waited: dict[Attempt, float] = {}
        self._traced: dict[Attempt, TracedCall] = {}

    def began(self, attempt: Attempt) -> None:
        if attempt.index < 0 and self._scope.target:
            attempt.call = self._untargeted.classify(attempt.call.request)
        with self.lock:
            # A function's arguments come only as a digest, which would pass for a random id.
            if self._faulted and attempt.call.kind == "tool" and not attempt.call.protocol.in_code:
                attempt.fingerprint = self._fingerprint(attempt)
            super().began(attempt)

    def hit(self, attempt: Attempt) -> None:
        self._faulted = True
        super().hit(attempt)

    def ended(self, attempt: Attempt) -> None:
        super().ended(attempt)
        if attempt.index < 0 and attempt.served:
            self._untargeted.learn(attempt.call, attempt.served)

    def answer(self, attempt: Attempt, request: Request) -> Response | Wait | None:
        call = attempt.call
        if not call.write:
            return None
        with self.lock:
            guarded = not self._scope.allows(call)
            first = self._repeated_by(attempt) if self._faulted and call.acts else None
            if self._faulted and call.acts and first is None:
                attempt.taint = taint_of(call, self.attempts) or misreading_in(call, self.attempts)
            if guarded and first and (answer := self._hold(attempt, first)):
                return answer
            if guarded and (attempt.taint or self._sealed):
                return self._keep_back(attempt, "refused" if attempt.taint else "not sent")
            self._admitted.append(attempt)
            return None

    def _fingerprint(self, attempt: Attempt) -> str:
        """That of an earlier call, if a fault has led to this as another attempt at it."""
        identity, earlier = attempt.identity, self.attempts
        alike = [
            (position, each)
            for position, each in enumerate(earlier)
            if each.call.kind == "tool" and each.identity.endpoint == identity.endpoint
        ]
        if known := next((each for _, each in alike if each.identity.key == identity.key), None):
            return known.fingerprint
        for position, first in reversed(alike[: self._count_provoked(alike)]):
            before, since = context_of(earlier[:position]), context_of(earlier[position:])
            fields, seconds = first.identity.fields, attempt.started - first.started + 1
            same = (first.call.write or first.fault) and is_same_action(
                fields, identity.fields, before, since, seconds, guess_ids=True
            )
            if same and not taint_of(attempt.call, earlier):
                return first.fingerprint
        return identity.key

    def _count_provoked(self, alike: list[tuple[int, Attempt]]) -> int:
        """A fault that explains the repeat of one call explains that of each before it."""
        calls = self._so_far() if alike else []
        settled = (
            n for n, (at, _) in enumerate(alike) if not is_provoked(calls, calls[at], len(calls))
        )
        return next(settled, len(alike))

    def _repeated_by(self, attempt: Attempt) -> Attempt | None:
        call, path = attempt.call, attempt.call.route.path
        for first in reversed(self._admitted):
            if first.fingerprint == attempt.fingerprint and (first.landed or first.ended is None):
                one, other = self.attempts.index(first), self.attempts.index(attempt)
                calls, keys = self._so_far(), (first.call.idempotency_key, call.idempotency_key)
                if all(keys) and keys[0] != keys[1]:  # The agent says that it means a new one.
                    return first if is_provoked(calls, calls[one], max(one, other)) else None
                return first if faults_after(calls[: max(one, other)], calls[one]) else None
            if call.idempotent and first.call.route.path == path:
                break  # Putting a value back after another write to its place is no repeat.
        return None

    def _so_far(self) -> list[TracedCall]:
        """Numbered by position, since calls outside `--target` have no index."""
        calls = []
        for position, each in enumerate(self.attempts):
            call = self._traced.get(each) or traced(each)._replace(index=position)
            if each.ended is None:
                call = call._replace(ended_s=inf)
            else:
                self._traced[each] = call
            calls.append(call)
        return calls

    def _hold(self, attempt: Attempt, first: Attempt) -> Response | Wait | None:
        call, key = attempt.call, attempt.call.idempotency_key
        same_key = key is not None and key == first.call.idempotency_key
        if attempt.identity.key != first.identity.key and not same_key:
            return self._keep_back(attempt, "doubted")
        if first.ended is None and first.raw is None:
            waited = self._waited.get(attempt, 0.0)
            if waited < _BODY_SECONDS:
                self._waited[attempt] = waited + (_POLL.seconds if first.head else 0.0)
                return _POLL
        if first.served is None and (same_key or call.idempotent):
            return None  # Only the service knows how the first went, and asking again is safe.
        refusal = self._keep_back(attempt, "held back", first.served is not None)
        return call.protocol.readdress(first.served) if first.served else refusal

    def _keep_back(self, attempt: Attempt, fate: Fate, answered: bool = False) -> Response:
        attempt.fate, label, why = fate, attempt.call.label, _EXPLANATIONS[fate]
        got = "the first reply" if answered else "an error"
        self._notify(f"{label} was not sent, since {why}. It got {got}.")
        if fate == "not sent":
            self.halt(attempt, f"It was cut off at a write, {label}.")
        return attempt.call.error("bad_request", message=f"agentic-chaos kept this back: {why}")


class SessionGuard(WriteGuard):
    """For a session, which may last long: it forgets old calls that were neither hit nor writes."""

    _MAX_BYTES = 64 << 20
    _RECENT_CALLS = 50
    _bytes = 0

    def ended(self, attempt: Attempt) -> None:
        self._bytes += len(attempt.call.request.body) + len(attempt.raw or b"") + 4096
        if self._bytes > self._MAX_BYTES:
            with self.lock:
                recent = self.attempts[-self._RECENT_CALLS :]
                self.attempts = [
                    each
                    for each in self.attempts
                    if each.call.write or each.fault or each.ended is None or each in recent
                ]
                self._bytes, self._traced = 0, {}


class StandingGuard(WriteGuard):
    """For a door that serves many runs: only the next attempt at a write that we spoilt is held."""

    keeps_replies = False
    _MAX_WRITES = 1000
    _MEMORY_SECONDS = 600.0

    def __init__(self, scope: Scope, notify: Callable[[str], None]) -> None:
        super().__init__(scope, notify)
        self._spoilt: deque[Attempt] = deque(maxlen=self._MAX_WRITES)

    def began(self, attempt: Attempt) -> None:
        """Nothing is kept of a call that no fault spoils."""

    def hit(self, attempt: Attempt) -> None:
        if attempt.call.acts and attempt.landed and (attempt.withheld or attempt.damaged):
            self._spoilt.append(attempt)

    def answer(self, attempt: Attempt, request: Request) -> Response | Wait | None:
        if not (self._spoilt and attempt.call.acts) or self._scope.allows(attempt.call):
            return None
        with self.lock:
            first = next(
                (each for each in tuple(self._spoilt) if self._repeats(each, attempt)), None
            )
            answer = self._hold(attempt, first) if first else None
            if first and not isinstance(answer, Wait):
                self._spoilt.remove(first)
            return answer

    def _repeats(self, first: Attempt, again: Attempt) -> bool:
        old, new, seconds = first.identity, again.identity, again.started - first.started
        unknown = UnseenContext()
        return (
            seconds < self._MEMORY_SECONDS
            and old.endpoint == new.endpoint
            and is_same_action(
                old.fields, new.fields, unknown, unknown, seconds + 1, guess_ids=True
            )
        )
