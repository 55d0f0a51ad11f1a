"""The public home of the faults in `chaos.faults.agent`."""

from agentic_chaos.chaos.faults.agent import HandoffCorruptionFault as HandoffCorruptionFault
from agentic_chaos.chaos.faults.agent import InfiniteLoopFault as InfiniteLoopFault
from agentic_chaos.chaos.faults.agent import MemoryCorruptionFault as MemoryCorruptionFault
from agentic_chaos.chaos.faults.agent import ToolCallFailureFault as ToolCallFailureFault
from agentic_chaos.chaos.faults.exceptions import InfiniteLoopError as InfiniteLoopError
from agentic_chaos.chaos.faults.exceptions import ToolCallFailureError as ToolCallFailureError
