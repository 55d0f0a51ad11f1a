"""The calls that trials make for real: capped, counted and remembered, for all trials at once."""

from collections.abc import Mapping
from threading import Lock
from typing import Protocol

from agentic_chaos.recording.file import Entry


class Live(Protocol):
    """What a trial needs. On a cluster it stands for the coordinator's `LiveCalls`."""

    def find(self, key: str) -> Entry | None: ...

    def spend(self) -> bool:
        """Take one model call from the budget, if any is left."""

    def keep(self, key: str, entry: Entry) -> Entry:
        """Returns what `key` stands for: of two trials that asked at once, the first one's."""


class LiveCalls:
    def __init__(self, limit: int, entries: Mapping[str, Entry] | None = None) -> None:
        self.limit = limit
        self.spent = 0
        self.entries: dict[str, Entry] = dict(entries or {})
        self._lock = Lock()

    def find(self, key: str) -> Entry | None:
        return self.entries.get(key)

    def spend(self) -> bool:
        with self._lock:
            allowed = self.spent < self.limit
            self.spent += allowed
        return allowed

    def keep(self, key: str, entry: Entry) -> Entry:
        return self.entries.setdefault(key, entry)


def live_key(key: str, after_doubt: bool) -> str:
    return f"{key} after doubt" if after_doubt else key
