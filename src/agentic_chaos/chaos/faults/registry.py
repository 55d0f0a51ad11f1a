"""Faults by name."""

from functools import cache

from agentic_chaos.chaos.faults import agent, interruptions, model, provider, stream
from agentic_chaos.chaos.faults.base import BaseFault
from agentic_chaos.chaos.faults.names import Faults, canonical, listed
from agentic_chaos.chaos.faults.wire_catalogue import WIRE_FAULTS
from agentic_chaos.support.errors import UsageError, suggestion

_BUILT_IN: tuple[type[BaseFault], ...] = (
    model.TokenTimeoutFault,
    model.RateLimitStormFault,
    model.SilentDegradationFault,
    provider.AuthErrorFault,
    provider.ContextLengthFault,
    agent.ToolCallFailureFault,
    agent.MemoryCorruptionFault,
    agent.InfiniteLoopFault,
    agent.HandoffCorruptionFault,
    stream.StreamCutFault,
    stream.StreamHangFault,
    stream.SlowTTFTFault,
    stream.SlowChunksFault,
    *WIRE_FAULTS,
    interruptions.CancelFault,
    interruptions.KillFault,
    interruptions.KillAfterCommitFault,
)
FAULT_REGISTRY: dict[str, type[BaseFault]] = {fault.name: fault for fault in _BUILT_IN}


@cache
def load_plugins() -> None:
    """Add installed packages' faults. Finding them takes a while, so importing us does not."""
    from agentic_chaos.chaos.faults.plugins import installed_faults

    FAULT_REGISTRY.update(installed_faults(fault.name for fault in _BUILT_IN))


def is_built_in(fault: BaseFault) -> bool:
    return type(fault) in _BUILT_IN


def fault_named(name: str) -> type[BaseFault]:
    """The registered class. Letter case and hyphens do not matter."""
    if canonical(name) not in FAULT_REGISTRY:
        load_plugins()
    found = FAULT_REGISTRY.get(name) or FAULT_REGISTRY.get(canonical(name))
    if found is None:
        hint = suggestion(canonical(name), FAULT_REGISTRY) or " See `agentic-chaos faults`."
        raise UsageError(f"Unknown fault {name!r}.{hint}")
    return found


def resolve_faults(faults: Faults) -> list[BaseFault]:
    """Instances, in order, for a comma-separated string or a list of names and instances."""
    return [fault_named(f)() if isinstance(f, str) else f for f in listed(faults)]
