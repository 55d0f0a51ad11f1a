"""New values for the tokens and sessions that a trial's faults have ended.

A recording has only the old value. If a trial got that again, an agent that asks for a new token
and goes on sending the old one would pass.
"""

from collections.abc import Sequence

from agentic_chaos.chaos.attempt import Attempt
from agentic_chaos.protocols.call import Call
from agentic_chaos.protocols.http import Headers, Request, Response
from agentic_chaos.protocols.json_data import dumps
from agentic_chaos.protocols.leases import asks_for_lease, lease_in


class Renewals:
    def __init__(self, attempts: Sequence[Attempt]) -> None:
        self._attempts = attempts
        self._recorded: dict[str, str] = {}
        """For each new value, the one that it stands for."""

    def renewed(self, call: Call, response: Response) -> Response:
        """`response` with a new value, if it issues one after a fault has ended one."""
        old = lease_in(call, response) if asks_for_lease(call) else ""
        if not (old and any(a.fault and a.fault.lingers(a.call) for a in self._attempts[:])):
            return response
        new = f"{old}{len(self._recorded):04}"  # Four more characters keep Base64 whole.
        self._recorded[new] = old
        status, headers, body = response
        return Response(status, _replaced(headers, old, new), body.replace(dumps(old), dumps(new)))

    def undone(self, request: Request) -> Request:
        """`request` as a real service can take it. The same object if it has no new value."""
        headers = request.headers
        for new, old in self._recorded.copy().items():
            headers = _replaced(headers, new, old)
        return request if headers == request.headers else request._replace(headers=headers)


def _replaced(headers: Headers, old: str, new: str) -> Headers:
    """A token follows its scheme, and a session id stands alone."""
    return [
        (name, value.replace(old, new) if value.rpartition(" ")[2] == old else value)
        for name, value in headers
    ]
