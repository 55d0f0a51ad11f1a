"""The report types. Importing this package loads pydantic."""

from agentic_chaos.models.agent_topology import AgentEdge, AgentNode, AgentTopology
from agentic_chaos.models.chaos_event import ChaosEvent, Outcome
from agentic_chaos.models.report import ChaosReport

__all__ = ["AgentEdge", "AgentNode", "AgentTopology", "ChaosEvent", "ChaosReport", "Outcome"]
