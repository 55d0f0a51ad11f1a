"""Which fault hits a call on the wire by chance, and which faults there are to draw from."""

from collections.abc import Iterable, Sequence
from random import Random

from agentic_chaos.chaos.chooser import suits
from agentic_chaos.chaos.faults.base import BaseFault
from agentic_chaos.chaos.faults.registry import FAULT_REGISTRY, fault_named, load_plugins
from agentic_chaos.protocols.call import Call

RECOVERABLE = ("harmless", "transient", "corrupt")
# A function may well retry its own calls. A 429 raised around it would get past that handling.
_FUNCTION_DEFAULTS = ("latency", "tool_failure", "slow_ttft", "stream_drop")


def is_worth_trying(fault: BaseFault, call: Call, *, named: bool) -> bool:
    """`named` is false for a fault that is only among the defaults."""
    offered = call.protocol.offered_faults
    named |= call.protocol.is_local_tool
    return suits(fault, call) and (named or len(offered) < 2 or fault.name in _FUNCTION_DEFAULTS)


class RandomDraw:
    """One draw for each call, among the faults that apply to it."""

    def __init__(
        self, faults: Iterable[BaseFault], seed: int | None = None, *, named: bool = True
    ) -> None:
        self._named = named
        self._faults = list(faults)
        self._ceiling = max((fault.probability for fault in self._faults), default=0.0)
        # With no seed of our own, follow the faults': a seeded profile repeats.
        self._rng = Random(self._faults[0].rng.random() if seed is None and self._faults else seed)

    def __call__(self, call: Call) -> BaseFault | None:
        # Rolling first spares a call that is not hit from having its body read.
        roll = self._rng.random()
        if roll >= self._ceiling:
            return None
        candidates = [
            fault
            for fault in self._faults
            if fault.probability and is_worth_trying(fault, call, named=self._named)
        ]
        fault = self._rng.choice(candidates) if candidates else None
        return fault if fault and roll < fault.probability else None


def draw_weighted(pool: Sequence[tuple[BaseFault, float]], rng: Random) -> BaseFault | None:
    """A call is hit as often as the weights add up to, and by each fault in proportion."""
    total = sum(weight for _, weight in pool)
    return rng.choices(*zip(*pool, strict=True))[0] if total > 0 and rng.random() < total else None


def seeded(name: str, probability: float = 1.0) -> BaseFault:
    """The named fault. Its own choices are always the same, so a schedule alone repeats a run."""
    fault = fault_named(name)()
    fault.probability = probability
    fault.rng.seed(0)
    return fault


def default_fault_names(categories: Sequence[str]) -> list[str]:
    load_plugins()
    return [
        name
        for name, kind in FAULT_REGISTRY.items()
        if kind.by_default and kind.category in categories
    ]


def explored_by_default() -> list[str]:
    return default_fault_names((*RECOVERABLE, "permanent", "interruption"))
