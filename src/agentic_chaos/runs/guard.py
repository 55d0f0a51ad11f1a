"""Keeps a real run's faults from doing harm: no write twice, and none with damaged arguments."""

from collections.abc import Callable, Sequence

from agentic_chaos.chaos.attempt import Attempt
from agentic_chaos.chaos.identity import fingerprint
from agentic_chaos.chaos.steps import Wait
from agentic_chaos.runs.damage import damaged_source
from agentic_chaos.runs.watch import Watch
from agentic_chaos.wire import mcp
from agentic_chaos.wire.call import Call
from agentic_chaos.wire.classify import url_matches
from agentic_chaos.wire.http import Request, Response

HELD_BACK = "held back"
REFUSED = "refused"

_POLL = Wait(0.02)
# How long a repeat waits for a client that has the first reply's head to read its body.
_BODY_SECONDS = 1.0


class WriteGuard(Watch):
    def __init__(self, allowed: Sequence[str], on_stall: Callable[[Attempt], None]) -> None:
        super().__init__()
        self.refused: list[tuple[Attempt, Attempt]] = []
        """Each write that was not sent, and the damaged reply that it came from."""
        self._allowed = allowed
        self._on_stall = on_stall
        self._sent: dict[str, Attempt] = {}
        self._last_sent_to: dict[str, Attempt] = {}
        self._waited: dict[int, float] = {}

    def guards(self, call: Call) -> bool:
        return call.write and not url_matches(call.request.url, self._allowed)

    def stalling(self, attempt: Attempt) -> None:
        self._on_stall(attempt)

    def answer(self, attempt: Attempt, request: Request) -> Response | Wait | None:
        call = attempt.call
        if not self.guards(call):
            return None
        identity = fingerprint(call)
        with self.lock:
            earlier = self.attempts[: attempt.index]
            if any(other.fault for other in (*earlier, attempt)):
                first = self._sent.get(identity)
                # Putting a value back after another write to the same place is not a repeat.
                undone = call.idempotent and self._last_sent_to.get(_place(call)) is not first
                if first and not undone and (first.landed or first.ended is None):
                    return self._repeat(attempt, first)
                if source := damaged_source(call, earlier, differs=False):
                    self.refused.append((attempt, source))
                    self.notes[attempt.index] = REFUSED
                    why = "agentic-chaos refused this write: its arguments are from a damaged reply"
                    return call.error("bad_request", message=why)
            self._sent[identity] = self._last_sent_to[_place(call)] = attempt
            return None

    def _repeat(self, attempt: Attempt, first: Attempt) -> Response | Wait:
        if first.ended is None and first.raw is None:
            waited = self._waited.get(attempt.index, 0.0)
            if waited < _BODY_SECONDS:
                self._waited[attempt.index] = waited + (_POLL.seconds if first.head else 0.0)
                return _POLL
        self.notes[attempt.index] = HELD_BACK
        if first.served is None:
            why = "agentic-chaos held this write back: an earlier attempt may have landed"
            return attempt.call.error("bad_request", message=why)
        return addressed_to(attempt.call, first.served)


def addressed_to(call: Call, response: Response) -> Response:
    """An earlier reply, as the answer to `call`."""
    return mcp.readdress(response, call.mcp_request.id) if call.mcp_request else response


def _place(call: Call) -> str:
    return call.route.host + call.route.path
