"""Follows the tokens and MCP sessions that a run is given, so that faults can end them."""

from itertools import count

from agentic_chaos.chaos.attempt import Attempt
from agentic_chaos.protocols.call import Call, Setting
from agentic_chaos.protocols.leases import lease_in, session_of, token_of

_MAX_REMEMBERED = 10_000


class Leases:
    """Issues are numbered, since a server may give the same value again. Not thread-safe."""

    def __init__(self) -> None:
        self._awaited: list[Attempt] = []
        self._issues: dict[str, int] = {}
        self._numbers = count(1)

    def expect(self, attempt: Attempt) -> None:
        """Its client may use the reply before the exchange has ended, so it is read when needed."""
        self._read_replies()
        self._awaited.append(attempt)

    def setting_of(self, call: Call, time: float) -> Setting:
        self._read_replies()
        token, session = token_of(call), session_of(call)
        fetched = str(self._issues.get(token, ""))
        return Setting(time, fetched, session and str(self._issues.get(session, session)))

    def _read_replies(self) -> None:
        for attempt in self._awaited[:]:
            ended, reply = attempt.ended is not None, attempt.delivered
            if value := reply and lease_in(attempt.call, reply):
                self._issues[value] = next(self._numbers)
            if value or ended:
                self._awaited.remove(attempt)
        while len(self._issues) > _MAX_REMEMBERED:
            del self._issues[next(iter(self._issues))]
