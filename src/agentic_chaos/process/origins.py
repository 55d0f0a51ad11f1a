"""The lines that calls have come from, for a hook that did not look."""

from zlib import crc32

from agentic_chaos.protocols.http import Request


class KnownOrigins:
    """Following every promise slows Node's start by half, so trials do so only from their first
    call on. A call that began before that has the lines which it had in a run that looked."""

    def __init__(self) -> None:
        self._known: dict[object, tuple[tuple[str, ...], tuple[str, ...]]] = {}

    def located(self, request: Request) -> Request:
        endpoint = request.method, request.url.partition("?")[0]
        exact, own = (endpoint, crc32(request.body)), (request.stack, request.via)
        if request.stack:
            self._known.setdefault(endpoint, self._known.setdefault(exact, own))
            return request
        stack, via = self._known.get(exact) or self._known.get(endpoint, own)
        return request._replace(stack=stack, via=via)
