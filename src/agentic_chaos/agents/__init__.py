"""Faults at an agent's tools, nodes and handoffs, and a record of its topology."""

from agentic_chaos.support.lazy import exports

TYPE_CHECKING = False
if TYPE_CHECKING:
    from agentic_chaos.agents.faults import HandoffCorruptionFault as HandoffCorruptionFault
    from agentic_chaos.agents.faults import InfiniteLoopError as InfiniteLoopError
    from agentic_chaos.agents.faults import InfiniteLoopFault as InfiniteLoopFault
    from agentic_chaos.agents.faults import MemoryCorruptionFault as MemoryCorruptionFault
    from agentic_chaos.agents.faults import ToolCallFailureError as ToolCallFailureError
    from agentic_chaos.agents.faults import ToolCallFailureFault as ToolCallFailureFault
    from agentic_chaos.agents.topology import TopologyTracker as TopologyTracker
    from agentic_chaos.agents.topology import get_active_tracker as get_active_tracker
    from agentic_chaos.agents.topology import reset_active_tracker as reset_active_tracker
    from agentic_chaos.agents.wrappers import wrap_node as wrap_node
    from agentic_chaos.agents.wrappers import wrap_tool as wrap_tool
else:
    __getattr__, __dir__ = exports(__name__)
