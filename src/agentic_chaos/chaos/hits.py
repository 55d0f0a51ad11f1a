"""The record of a fault that fired: cheap to make, and a ChaosEvent only once someone looks."""

from __future__ import annotations

import threading
import time
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from agentic_chaos.models.chaos_event import ChaosEvent, Outcome

_first_read = threading.RLock()


class Site(NamedTuple):
    """Where in the agent a call is made. The last three describe a handoff between nodes."""

    step_id: str | None = None
    step_name: str | None = None
    edge_id: str | None = None
    from_node: str | None = None
    to_node: str | None = None


class HitRecord:
    __slots__ = ("_event", "_id", "detail", "fault_type", "message", "outcome", "site", "time")

    def __init__(
        self, fault_type: str, outcome: Outcome, message: str, detail: dict[str, Any], site: Site
    ) -> None:
        self.fault_type = fault_type
        self.outcome = outcome
        self.message = message
        self.detail = detail
        self.site = site
        self.time = time.time()
        self._id: str | None = None
        self._event: ChaosEvent | None = None

    @classmethod
    def of(cls, event: ChaosEvent) -> HitRecord:
        """For an event that a custom fault built itself."""
        hit = cls(event.fault_type, event.outcome, event.message, event.detail, Site())
        hit._id, hit._event = event.id, event
        return hit

    @property
    def id(self) -> str:
        from uuid import uuid4

        with _first_read:
            if self._id is None:
                self._id = str(uuid4())
            return self._id

    @property
    def event(self) -> ChaosEvent:
        """The same object on every read."""
        from datetime import datetime, timezone

        from agentic_chaos.models.chaos_event import ChaosEvent

        with _first_read:
            if self._event is None:
                self._event = ChaosEvent(
                    id=self.id,
                    fault_type=self.fault_type,
                    timestamp=datetime.fromtimestamp(self.time, timezone.utc),
                    outcome=self.outcome,
                    message=self.message,
                    detail=self.detail,
                    **{k: str(v) for k, v in self.site._asdict().items() if v is not None},  # type: ignore[arg-type]
                )
            return self._event
