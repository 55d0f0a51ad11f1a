"""Who is hit, and by what: at random, by one weighted draw, or by a schedule."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from random import Random
from typing import Protocol

from agentic_chaos.chaos.faults.base import BaseFault
from agentic_chaos.chaos.faults.registry import FAULT_REGISTRY, fault_named
from agentic_chaos.chaos.schedule import Schedule
from agentic_chaos.protocols.call import Call
from agentic_chaos.protocols.identity import signature

RECOVERABLE = ("harmless", "transient", "corrupt")
# A function may well retry its own calls. A 429 raised around it would get past that handling.
_FUNCTION_DEFAULTS = ("latency", "tool_failure")


class Chooser(Protocol):
    def choose(self, call: Call, index: int) -> BaseFault | None:
        """Asked once for every call, in the order sent, and never from two threads at once."""


def suits(fault: BaseFault, call: Call, *, named: bool = True) -> bool:
    """Whether `fault` can hit `call`. `named` is false for one that is only among the defaults."""
    if not call.protocol.in_code:
        return fault.applies(call)
    takes = call.protocol.offered_faults
    return fault.name in takes and (named or fault.name in _FUNCTION_DEFAULTS or len(takes) == 1)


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

    def choose(self, call: Call, index: int) -> BaseFault | None:
        # Rolling first spares a call that is not hit from having its body read.
        roll = self._rng.random()
        if roll >= self._ceiling:
            return None
        named = self._named
        candidates = [f for f in self._faults if f.probability and suits(f, call, named=named)]
        if not candidates:
            return None
        fault = self._rng.choice(candidates)
        return fault if roll < fault.probability else None


class WeightedDraw:
    """A call is hit as often as its pool's weights add up to, and by each in proportion."""

    def __init__(
        self, pool: Callable[[Call], Sequence[tuple[BaseFault, float]]], rng: Random
    ) -> None:
        self._pool = pool
        self._rng = rng

    def choose(self, call: Call, index: int) -> BaseFault | None:
        pool = self._pool(call)
        total = sum(weight for _, weight in pool)
        if total <= 0 or self._rng.random() >= total:
            return None
        fault = self._rng.choices(*zip(*pool, strict=True))[0]
        return fault if fault.applies(call) else None


class Scheduled:
    """Follows a schedule. Faults that are not among `faults` are built with their defaults."""

    def __init__(self, schedule: Schedule, faults: Iterable[BaseFault] = ()) -> None:
        given = {fault.name: fault for fault in faults}
        self._schedule = schedule
        self._faults = {name: given.get(name) or seeded(name) for name in schedule.fault_names}
        self._anchored = any(strike.anchor for strike in schedule.strikes)
        self._seen: Counter[str] = Counter()

    def choose(self, call: Call, index: int) -> BaseFault | None:
        name = self._schedule.fault_at(index)
        if self._anchored:
            anchor = signature(call)
            name = name or self._schedule.fault_at(self._seen[anchor], anchor)
            self._seen[anchor] += 1
        return self._faults[name] if name and suits(self._faults[name], call) else None


def seeded(name: str, probability: float = 1.0) -> BaseFault:
    """The named fault. Its own choices are always the same, so a schedule alone repeats a run."""
    fault = fault_named(name)()
    fault.probability = probability
    fault.rng.seed(0)
    return fault


def default_fault_names(categories: Sequence[str]) -> list[str]:
    return [
        name
        for name, kind in FAULT_REGISTRY.items()
        if kind.by_default and kind.category in categories
    ]


def explored_by_default() -> list[str]:
    return default_fault_names((*RECOVERABLE, "permanent"))
