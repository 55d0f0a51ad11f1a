"""Saves reading text twice: replays repeat whole messages, and conversations their turns."""

from bisect import bisect_left

_MAX_SEEN = 50_000
_LONG = 4096


class Unseen:
    def __init__(self) -> None:
        self._seen: set[int] = set()
        self._last_long = b""

    def is_new(self, *parts: object) -> bool:
        if (digest := hash(parts)) in self._seen:
            return False
        if len(self._seen) >= _MAX_SEEN:
            self._seen.clear()
        self._seen.add(digest)
        return True

    def rest_of(self, body: bytes) -> bytes:
        """A JSON body, from the object in which it parts from the last long one."""
        if len(body) < _LONG or not body.startswith(b"{"):
            return body
        last, self._last_long, view = self._last_long, body, memoryview(body)
        parting = bisect_left(range(len(body)), True, key=lambda n: not last.startswith(view[:n]))
        return body[max(0, body.rfind(b'{"', 0, max(0, parting - 1))) :]
