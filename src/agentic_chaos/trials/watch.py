"""A gate that keeps every attempt of a run, for the judge."""

from threading import RLock

from agentic_chaos.chaos.attempt import Attempt
from agentic_chaos.chaos.delivery import Gate
from agentic_chaos.protocols.http import header


class Watch(Gate):
    def __init__(self) -> None:
        self.attempts: list[Attempt] = []
        """The calls that count, in the order sent."""
        self.notes: dict[int, str] = {}
        """By call: what answered it, where that was not its service."""
        self.lock = RLock()

    def began(self, attempt: Attempt) -> None:
        if attempt.index >= 0:
            self.attempts.append(attempt)


def has_longer_timeout(attempt: Attempt) -> bool:
    """Whether a client that sat through a stall is known to have a timeout nonetheless.

    Behind a proxy only its headers can tell. The providers' SDKs send their timeout, except that
    those for other languages than Python leave out the default, which ends once a reply begins.
    """
    headers = attempt.call.request.headers
    declared = header(headers, "x-stainless-read-timeout") or header(headers, "x-stainless-timeout")
    if header(headers, "x-stainless-lang") in (None, "python"):
        return declared is not None and declared[:1].isdigit()
    return attempt.status is None
