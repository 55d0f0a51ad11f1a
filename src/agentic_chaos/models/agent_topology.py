from datetime import datetime
from typing import Any

from pydantic import BaseModel, Field

from agentic_chaos.models.defaults import new_id, now


class AgentNode(BaseModel):
    id: str = Field(default_factory=new_id)
    name: str
    type: str = "agent"


class AgentEdge(BaseModel):
    """One message from one node to another."""

    id: str = Field(default_factory=new_id)
    source_id: str
    target_id: str
    timestamp: datetime = Field(default_factory=now)
    message_type: str = "call"


class AgentTopology(BaseModel):
    nodes: list[AgentNode] = Field(default_factory=list)
    edges: list[AgentEdge] = Field(default_factory=list)

    def as_json(self) -> dict[str, Any]:
        return self.model_dump(mode="json")
