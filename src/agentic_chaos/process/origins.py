"""The lines that calls have come from, for a hook that did not look."""

from zlib import crc32

from agentic_chaos.protocols.http import Request


class KnownOrigins:
    """Following every promise slows Node's start by half, so trials do so only from their first
    call on. A call that began before that has the lines which it had in a run that looked."""

    def __init__(self) -> None:
        self._lines: dict[object, tuple[str, ...]] = {}

    def located(self, request: Request) -> Request:
        endpoint = request.method, request.url.partition("?")[0]
        exact = endpoint, crc32(request.body)
        if request.stack:
            self._lines.setdefault(endpoint, self._lines.setdefault(exact, request.stack))
            return request
        return request._replace(stack=self._lines.get(exact) or self._lines.get(endpoint, ()))
