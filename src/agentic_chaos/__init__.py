"""Break an LLM agent's calls on purpose, and judge what it does.

PYTEST_DONT_REWRITE: pytest would warn when this package is imported before pytest starts.
"""

from agentic_chaos.support import single_copy
from agentic_chaos.support.lazy import exports
from agentic_chaos.support.version import __version__ as __version__

TYPE_CHECKING = False
if TYPE_CHECKING:
    from agentic_chaos.agents.faults import HandoffCorruptionFault as HandoffCorruptionFault
    from agentic_chaos.agents.faults import InfiniteLoopFault as InfiniteLoopFault
    from agentic_chaos.agents.faults import MemoryCorruptionFault as MemoryCorruptionFault
    from agentic_chaos.agents.faults import ToolCallFailureFault as ToolCallFailureFault
    from agentic_chaos.agents.topology import TopologyTracker as TopologyTracker
    from agentic_chaos.agents.wrappers import wrap_node as wrap_node
    from agentic_chaos.agents.wrappers import wrap_tool as wrap_tool
    from agentic_chaos.chaos.faults.model import RateLimitStormFault as RateLimitStormFault
    from agentic_chaos.chaos.faults.model import SilentDegradationFault as SilentDegradationFault
    from agentic_chaos.chaos.faults.model import TokenTimeoutFault as TokenTimeoutFault
    from agentic_chaos.chaos.faults.registry import FAULT_REGISTRY as FAULT_REGISTRY
    from agentic_chaos.chaos.inject import chaos_acall as chaos_acall
    from agentic_chaos.chaos.inject import chaos_call as chaos_call
    from agentic_chaos.chaos.profiles import load_profile as load_profile
    from agentic_chaos.chaos.provider_faults import AuthErrorFault as AuthErrorFault
    from agentic_chaos.chaos.provider_faults import ContextLengthFault as ContextLengthFault
    from agentic_chaos.chaos.session import chaos_session as chaos_session
    from agentic_chaos.chaos.streaming import SlowChunksFault as SlowChunksFault
    from agentic_chaos.chaos.streaming import SlowTTFTFault as SlowTTFTFault
    from agentic_chaos.chaos.streaming import StreamCutFault as StreamCutFault
    from agentic_chaos.chaos.streaming import StreamHangFault as StreamHangFault
    from agentic_chaos.chaos.streaming import chaos_astream as chaos_astream
    from agentic_chaos.chaos.streaming import chaos_stream as chaos_stream
    from agentic_chaos.contracts import CompletesWithin as CompletesWithin
    from agentic_chaos.contracts import ContractViolationError as ContractViolationError
    from agentic_chaos.contracts import FullTopologyTraversal as FullTopologyTraversal
    from agentic_chaos.contracts import MaxCostImpact as MaxCostImpact
    from agentic_chaos.contracts import MaxRetries as MaxRetries
    from agentic_chaos.contracts import NoRetryStorm as NoRetryStorm
    from agentic_chaos.contracts import NoUnhandledError as NoUnhandledError
    from agentic_chaos.contracts import RecoveredAfterFailure as RecoveredAfterFailure
    from agentic_chaos.contracts import assert_contracts as assert_contracts
    from agentic_chaos.contracts import check_contracts as check_contracts
    from agentic_chaos.drift.core import compare_snapshots as compare_snapshots
    from agentic_chaos.drift.models import DriftReport as DriftReport
    from agentic_chaos.drift.models import DriftSnapshot as DriftSnapshot
    from agentic_chaos.integrations.providers import patch_anthropic as patch_anthropic
    from agentic_chaos.integrations.providers import patch_google as patch_google
    from agentic_chaos.integrations.providers import patch_openai as patch_openai
    from agentic_chaos.judges import DeepEvalJudge as DeepEvalJudge
    from agentic_chaos.judges import HeuristicJudge as HeuristicJudge
    from agentic_chaos.judges import PydanticEvalsJudge as PydanticEvalsJudge
    from agentic_chaos.judges import fidelity_session as fidelity_session
    from agentic_chaos.safety import ChaosAbortedError as ChaosAbortedError
    from agentic_chaos.safety import CircuitBreaker as CircuitBreaker
    from agentic_chaos.search.api import explore as explore
    from agentic_chaos.search.api import replay as replay
else:
    __getattr__, __dir__ = exports(__name__)
    single_copy.install()
