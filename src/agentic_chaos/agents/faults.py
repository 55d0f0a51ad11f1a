"""The public home of the faults in `chaos.faults.agent`."""

from agentic_chaos.chaos.faults.agent import (
    HandoffCorruptionFault,
    InfiniteLoopFault,
    MemoryCorruptionFault,
    ToolCallFailureFault,
)
from agentic_chaos.chaos.faults.exceptions import InfiniteLoopError, ToolCallFailureError

__all__ = [
    "HandoffCorruptionFault",
    "InfiniteLoopError",
    "InfiniteLoopFault",
    "MemoryCorruptionFault",
    "ToolCallFailureError",
    "ToolCallFailureFault",
]
