"""Keeps a real run's faults from doing harm: no write twice, and none with damaged arguments."""

from collections.abc import Sequence
from typing import NamedTuple

from agentic_chaos.chaos.attempt import Attempt
from agentic_chaos.protocols.call import Call
from agentic_chaos.protocols.classify import Classifier, url_matches
from agentic_chaos.protocols.http import Request, Response
from agentic_chaos.protocols.identity import fingerprint
from agentic_chaos.protocols.steps import Wait
from agentic_chaos.trials.damage import damaged_source
from agentic_chaos.trials.watch import Watch

SENT = "sent"
HELD_BACK = "held back"
REFUSED = "refused"
BARRED = "not sent"

_POLL = Wait(0.02)
# How long a repeat waits for a client that has the first reply's head to read its body.
_BODY_SECONDS = 1.0


class Write(NamedTuple):
    """What became of a write that `--allow-writes` does not cover."""

    fate: str
    attempt: Attempt
    call: Call
    cause: Attempt | None = None
    """The write that it repeats, or the damaged reply that it came from."""


class WriteGuard(Watch):
    """`untargeted` finds the writes outside `--target`, which a fault can provoke just as well.

    When `sealed`, no guarded write goes out at all.
    """

    def __init__(self, allowed: Sequence[str], untargeted: Classifier, *, sealed: bool) -> None:
        super().__init__()
        self.stalls: list[Attempt] = []
        self._writes: list[Write] = []
        self._allowed = allowed
        self._untargeted = untargeted
        self._sealed = sealed
        self._sent: dict[str, Attempt] = {}
        self._last_sent_to: dict[str, Attempt] = {}
        self._waited: dict[Attempt, float] = {}

    def writes(self, fate: str) -> list[Write]:
        return [write for write in self._writes if write.fate == fate]

    def stalling(self, attempt: Attempt) -> None:
        self.stalls.append(attempt)

    def ended(self, attempt: Attempt) -> None:
        if attempt.call.kind == "other" and attempt.served:
            self._untargeted.learn(self._as_seen(attempt), attempt.served)

    def answer(self, attempt: Attempt, request: Request) -> Response | Wait | None:
        call = self._as_seen(attempt)
        if not call.write or url_matches(call.request.url, self._allowed):
            return None
        identity = fingerprint(call)
        with self.lock:
            earlier = self.attempts[: attempt.index if attempt.index >= 0 else None]
            if any(other.fault for other in (*earlier, attempt)):
                first = self._sent.get(identity)
                # Putting a value back after another write to the same place is not a repeat.
                undone = call.idempotent and self._last_sent_to.get(_place(call)) is not first
                if first and not undone and (first.landed or first.ended is None):
                    return self._repeat(attempt, call, first)
                if source := damaged_source(call, earlier, differs=False):
                    self._note(Write(REFUSED, attempt, call, source))
                    return _refusal(call, "refused this write: its arguments are from a bad reply")
            if self._sealed:
                self._note(Write(BARRED, attempt, call))
                return _refusal(call, "did not send this write: trials would repeat it")
            self._sent[identity] = self._last_sent_to[_place(call)] = attempt
            self._writes.append(Write(SENT, attempt, call))
            return None

    def _as_seen(self, attempt: Attempt) -> Call:
        call = attempt.call
        return self._untargeted.classify(call.request) if call.kind == "other" else call

    def _note(self, write: Write) -> None:
        self._writes.append(write)
        self.notes[write.attempt.index] = write.fate

    def _repeat(self, attempt: Attempt, call: Call, first: Attempt) -> Response | Wait:
        if first.ended is None and first.raw is None:
            waited = self._waited.get(attempt, 0.0)
            if waited < _BODY_SECONDS:
                self._waited[attempt] = waited + (_POLL.seconds if first.head else 0.0)
                return _POLL
        self._note(Write(HELD_BACK, attempt, call, first))
        if first.served is None:
            return _refusal(call, "held this write back: an earlier attempt may have landed")
        return call.protocol.readdress(first.served)


def _refusal(call: Call, what_we_did: str) -> Response:
    return call.error("bad_request", message=f"agentic-chaos {what_we_did}")


def _place(call: Call) -> str:
    return call.route.host + call.route.path
