"""The report types. Importing this package loads pydantic."""

from agentic_chaos.models.agent_topology import AgentEdge, AgentNode, AgentTopology
from agentic_chaos.models.chaos_event import ChaosEvent, Outcome
from agentic_chaos.models.report import ChaosReport
from agentic_chaos.support.single_copy import keep_pydantic

__all__ = ["AgentEdge", "AgentNode", "AgentTopology", "ChaosEvent", "ChaosReport", "Outcome"]

keep_pydantic()
