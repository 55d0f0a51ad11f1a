from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, Field

from agentic_chaos.models.defaults import new_id, now

Outcome = Literal["errored", "degraded", "delayed", "looped"]


class ChaosEvent(BaseModel):
    """One fault that fired."""

    id: str = Field(default_factory=new_id)
    fault_type: str
    step_id: str | None = None
    step_name: str | None = None
    timestamp: datetime = Field(default_factory=now)
    outcome: Outcome
    message: str
    fidelity_score: float | None = None
    edge_id: str | None = None
    from_node: str | None = None
    to_node: str | None = None
    detail: dict[str, Any] = Field(default_factory=dict)
