"""A gate that keeps every attempt of a run, for the judge."""

from collections.abc import Callable
from threading import RLock
from typing import Literal

from agentic_chaos.chaos.attempt import Attempt, read_reply
from agentic_chaos.chaos.delivery import Gate
from agentic_chaos.chaos.local_tools import KnownTools, as_asked, fingerprint_of
from agentic_chaos.protocols.action import Context
from agentic_chaos.protocols.http import Request

Event = Literal["began", "hit", "stalling", "outwaited", "ended", "halted", "cancel", "kill"]


class Ledger:
    """Follows a run's local tools. This one knows nothing of them, nor of what they change."""

    known: KnownTools | None = None

    def began(self, attempt: Attempt) -> None: ...

    def ended(self, attempt: Attempt) -> None: ...


class Watch(Gate):
    keeps_replies = True
    ledger = Ledger()
    on_interrupt: Callable[[], None] | None = None

    def __init__(self) -> None:
        self.attempts: list[Attempt] = []
        """In the order sent. Those that are not counted as calls have the index -1."""
        self.obstacle = ""
        """Why the run could not be allowed to go on, if it could not."""
        self.listener: Callable[[Event, Attempt], None] = lambda event, attempt: None
        self.life = 0
        """How often the agent has been resumed."""
        self.lock = RLock()

    def local_tool(self, request: Request) -> Request | None:
        return as_asked(request, self.attempts, self.ledger.known)

    def began(self, attempt: Attempt) -> None:
        if tool := attempt.call.protocol.is_local_tool and attempt.call.protocol.tool:
            attempt.fingerprint = fingerprint_of(tool, attempt.call.json)
        attempt.life = self.life
        self.ledger.began(attempt)
        self.attempts.append(attempt)
        self.listener("began", attempt)

    def hit(self, attempt: Attempt) -> None:
        self.listener("hit", attempt)

    def stalling(self, attempt: Attempt) -> None:
        self.listener("stalling", attempt)

    def outwaited(self, attempt: Attempt) -> None:
        self.listener("outwaited", attempt)

    def interrupt(self, attempt: Attempt, how: Literal["cancel", "kill"]) -> None:
        if self.on_interrupt:
            self.on_interrupt()
        self.listener(how, attempt)

    @property
    def carried_on(self) -> bool:
        """Whether the agent has had a model's final answer since it was last interrupted."""
        for each in reversed(self.attempts):
            reply = read_reply(each.call, each.delivered)
            if reply and not reply.tool_calls:
                return True
            if each.fault and each.fault.category == "interruption":
                break
        return False

    def ended(self, attempt: Attempt) -> None:
        self.ledger.ended(attempt)
        self.listener("ended", attempt)

    def halt(self, attempt: Attempt, reason: str) -> None:
        self.obstacle = self.obstacle or reason
        self.listener("halted", attempt)


def context_of(attempts: list[Attempt]) -> Context:
    return Context([(attempt.call, attempt.served) for attempt in attempts])
