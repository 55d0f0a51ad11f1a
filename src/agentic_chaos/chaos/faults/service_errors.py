"""What the faults of a service or its connection raise around a Python callable."""

from __future__ import annotations

from typing import TYPE_CHECKING

from agentic_chaos.chaos.faults.exceptions import ChaosFaultError
from agentic_chaos.protocols.service import SERVICE_ERRORS

if TYPE_CHECKING:
    from agentic_chaos.chaos.hits import HitRecord
    from agentic_chaos.models.chaos_event import ChaosEvent


class ServiceError(ChaosFaultError):
    """The service answered with the error `status_code`."""

    def __init__(
        self, message: str, event: ChaosEvent | HitRecord, kind: str = "server_error"
    ) -> None:
        super().__init__(message, event)
        self.kind = kind
        self.status_code = SERVICE_ERRORS[kind][0]


class ConnectionDropError(ChaosFaultError):
    kind = "connection"
