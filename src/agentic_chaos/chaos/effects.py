"""The closed set of things that a fault can do to a call on the wire."""

from collections.abc import Callable, Iterable, Mapping
from typing import Literal, NamedTuple

from agentic_chaos.protocols.http import Request, Response
from agentic_chaos.protocols.sse import Event
from agentic_chaos.protocols.steps import Drop, Stall, Wait


class Delay(NamedTuple):
    """Wait, then make the real call."""

    seconds: float


class Refuse(NamedTuple):
    """Answer in the service's place, `after` some seconds. The real call is never made."""

    answer: Response | Stall | Drop
    after: float = 0.0
    timeout_message: str = ""
    """If set, a door inside the client raises a timeout with this text in place of the answer."""
    detail: Mapping[str, object] | None = None
    """Joins the event's detail."""


class LoseReply(NamedTuple):
    """Make the real call, and let the client time out waiting for its reply."""


class EditRequest(NamedTuple):
    request: Request
    detail: Mapping[str, object] | None = None


class EditReply(NamedTuple):
    """Rewrite a successful reply, read whole. If `edit` returns None, the fault has not fired."""

    edit: Callable[[Response], Response | None]


class End(NamedTuple):
    """End a stream here, cleanly."""


class Heartbeat(NamedTuple):
    """Send nothing but `beat`, over and over, for as long as the client listens."""

    beat: bytes


Piece = bytes | Wait | Stall | Drop | End | Heartbeat


class StreamEditor:
    """Turns the events of a real stream into what the client gets. It may hold events back."""

    fired = False
    """True from the moment that it returns anything but the real events' own bytes."""

    def feed(self, event: Event) -> Iterable[Piece]:
        raise NotImplementedError

    def end(self) -> Iterable[Piece]:
        """What it has held back."""
        return []


class EditStream(NamedTuple):
    """Rewrite a successful event stream as it arrives. Any other reply passes untouched."""

    editor: StreamEditor


class Interrupt(NamedTuple):
    """Stop the agent's process, before the real call or once that has been answered."""

    how: Literal["cancel", "kill"]
    after_sending: bool


class InCode(NamedTuple):
    """Have the agent's process apply this fault to one of its functions. `parameters` is JSON."""

    fault: str
    parameters: str


Effect = Delay | Refuse | LoseReply | EditRequest | EditReply | EditStream | InCode | Interrupt
