"""The call log: one record for each call or started stream, which contracts judge."""

from collections.abc import Callable
from datetime import datetime, timedelta
from operator import attrgetter
from typing import Any

from agentic_chaos.chaos.hits import HitRecord

MAX_RECORDS = 10_000


class CallRecord:
    """Made by `ChaosSession.begin`. Times are readings of the session's clock."""

    ended: float | None = None
    error_type: str | None = None
    hit: HitRecord | None = None
    extra: Callable[[], dict[str, Any]] | None = None
    """More keys for the record's JSON, worked out only when it is read."""

    def __init__(
        self, sequence: int, kind: str, step_id: str | None, step_name: str | None, started: float
    ) -> None:
        self.sequence = sequence
        self.kind = kind
        self.step_id = step_id
        self.step_name = step_name
        self.started = started

    @property
    def kept(self) -> bool:
        return self.sequence <= MAX_RECORDS

    def price(self) -> float:
        """US dollars for the usage in `extra`; 0 where that is unknown."""
        from agentic_chaos.support.prices import cost_usd

        extra = self.extra() if self.extra else {}
        if not (extra.get("usage") and extra.get("model")):
            return 0.0
        return cost_usd(extra["model"], extra.get("url"), extra["usage"]) or 0.0


class CallLog:
    def __init__(self, started_at: datetime, started: float) -> None:
        """`started_at` and `started` are one moment, by the calendar and by the session's clock."""
        self.records: list[CallRecord] = []
        self.dropped = 0
        self._started_at = started_at
        self._started = started

    def __len__(self) -> int:
        return len(self.records)

    def as_json(self) -> list[dict[str, Any]]:
        """In start order. A call still in flight has the status "running" and no duration."""
        # Threads can append in another order than they drew their numbers.
        return [self._json(record) for record in sorted(self.records, key=attrgetter("sequence"))]

    def _json(self, record: CallRecord) -> dict[str, Any]:
        started_at = self._started_at + timedelta(seconds=record.started - self._started)
        ended, hit = record.ended, record.hit
        return {
            "sequence": record.sequence,
            "kind": record.kind,
            "step_id": _text(record.step_id),
            "step_name": _text(record.step_name),
            "started_at": started_at.isoformat(),
            "duration_s": None if ended is None else ended - record.started,
            "status": "running" if ended is None else "error" if record.error_type else "ok",
            "error_type": record.error_type,
            "fault_type": hit.fault_type if hit else None,
            "event_id": hit.id if hit else None,
            **(record.extra() if record.extra else {}),
        }


def _text(name: object) -> str | None:
    return None if name is None else str(name)
