"""The engine: sessions choose, guard and log; faults map calls to effects."""

from agentic_chaos.support.lazy import exports

TYPE_CHECKING = False
if TYPE_CHECKING:
    from agentic_chaos.chaos.context import ChaosSession as ChaosSession
    from agentic_chaos.chaos.context import get_active_session as get_active_session
    from agentic_chaos.chaos.faults.base import BaseFault as BaseFault
    from agentic_chaos.chaos.faults.base import FaultOutcome as FaultOutcome
    from agentic_chaos.chaos.faults.damage import garble_text as garble_text
    from agentic_chaos.chaos.faults.damage import mutate_text_attrs as mutate_text_attrs
    from agentic_chaos.chaos.faults.exceptions import ChaosFaultError as ChaosFaultError
    from agentic_chaos.chaos.faults.exceptions import RateLimitStormError as RateLimitStormError
    from agentic_chaos.chaos.faults.exceptions import TokenTimeoutError as TokenTimeoutError
    from agentic_chaos.chaos.faults.model import RateLimitStormFault as RateLimitStormFault
    from agentic_chaos.chaos.faults.model import SilentDegradationFault as SilentDegradationFault
    from agentic_chaos.chaos.faults.model import TokenTimeoutFault as TokenTimeoutFault
    from agentic_chaos.chaos.faults.registry import FAULT_REGISTRY as FAULT_REGISTRY
    from agentic_chaos.chaos.inject import chaos_acall as chaos_acall
    from agentic_chaos.chaos.inject import chaos_call as chaos_call
    from agentic_chaos.chaos.session import chaos_session as chaos_session
else:
    __getattr__, __dir__ = exports(__name__)
