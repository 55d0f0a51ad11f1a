"""The seam between the engine and the doors on the wire.

The engine does no I/O. For each request it gives the door an *exchange*: a generator that yields
steps. The door carries out each step with its own library and sends the result back in. Steps are
plain data, so an exchange can also be driven from another process.

An exchange answers its client exactly once, with `Relay`, `Respond` or `Begin`, unless it ends in
`Stall` or `Drop` first. After `Begin`, the body ends cleanly when the exchange ends.

When the real call fails, or the client times out, cancels or closes early, the door throws
`Interrupted` into the exchange, which then ends. The client sees its library's own exception.
"""

from typing import Any, Literal, NamedTuple, Protocol

from agentic_chaos.protocols.http import Head, Request, Response

CANCEL_SECONDS = 1.0
"""How long a call is held after the agent has been sent Ctrl-C."""


class Send(NamedTuple):
    """Make the real call, with `request` in place of the client's if given. Result: its `Head`."""

    request: Request | None = None


class Read(NamedTuple):
    """Result: the next raw (still encoded) bytes of the real reply, or b"" at its end."""


class Relay(NamedTuple):
    """Hand the real reply, none of it read yet, to the client untouched and as it arrives.

    Result, once it has all passed: its raw bytes if they are at most `keep`, else None.
    """

    keep: int = 0


class Respond(NamedTuple):
    """Give the client this whole reply, encoded as its headers say. The door adds its length."""

    response: Response


class Begin(NamedTuple):
    """Give the client this head. The body follows in `Emit` steps, as the client reads."""

    head: Head


class Emit(NamedTuple):
    data: bytes


class Wait(NamedTuple):
    """Stay silent this long. A client whose own timeout is shorter times out instead."""

    seconds: float


class Stall(NamedTuple):
    """Stay silent until the client's own timeout.

    A timeout known to be longer than `limit` fires at `limit`. With no timeout known, the step
    completes after `limit` seconds, with the client still waiting. With a `message`, a door inside
    the client raises its library's timeout with that text even then.
    """

    limit: float = float("inf")
    message: str = ""


class Drop(NamedTuple):
    """Break the connection. The door sends the result in, ending the exchange, and then raises."""

    before: Literal["refused", "unresolved"] | None = None
    """If set, there never was one: the host refused it, or its name was not found."""


class Hit(NamedTuple):
    """No I/O: says that a fault has fired on this call, so a backoff may follow."""

    fault: str


class Perform(NamedTuple):
    """The only step for a Python function: call it under this fault, if any, built from JSON.

    Result: the fault's outcome, or "" if it did not fire; and the class of what was raised, or "".
    """

    fault: str = ""
    parameters: str = "{}"


Step = Send | Read | Relay | Respond | Begin | Emit | Wait | Stall | Drop | Hit | Perform


Cause = Literal["unreachable", "error", "timeout", "closed"]


class Interrupted(Exception):
    """Why an exchange was cut short.

    "unreachable": the request never left. "error": the real call failed after it may have.
    "timeout": the client's own timeout fired. "closed": the client cancelled, closed or hung up.
    `received` is what a `Relay` had passed on by then: SDKs close a stream at its last event.
    """

    def __init__(
        self,
        cause: Cause,
        message: str = "",
        received: bytes | None = None,
    ) -> None:
        super().__init__(cause, message, received)
        self.cause = cause
        self.message = message
        self.received = received


class Exchange(Protocol):
    """The part of a generator that doors use. Both methods raise StopIteration at the end."""

    def send(self, result: Any, /) -> Step: ...

    def throw(self, interruption: Interrupted, /) -> Step: ...


class Handler(Protocol):
    """What a door asks. Safe to call from any thread; never blocks for long."""

    def open(self, request: Request) -> Exchange | None:
        """The exchange for `request`, or None to leave it entirely alone."""

    def report_bug(self, description: str) -> None:
        """Our own code failed. The run must say so, and must not blame the agent."""

    def report_uncovered(self, description: str) -> None:
        """Traffic passed that faults cannot reach, such as a WebSocket or an oversized body."""
