"""What every fault is.

A fault maps a call to an effect and does no I/O. It implements the hooks for the doors where it
makes sense, and is passed over at the others:

- On the wire: `applies(call)` and `on_wire(call)`, with the effects of `chaos.effects`.
- Around a Python callable: `in_code(site)`, with the effects of `chaos.code_effects`. That one
  hook serves `chaos_call`, `chaos_acall`, the wrappers, provider patches and `trigger`:

      def in_code(self, site):
          return Injection(Delay(self.seconds), "delayed", "Held back.", {"seconds": self.seconds})

  To raise, use `Fail(SomeChaosFaultError)` with the outcome "errored".
- Around a Python callable, with full control: override `trigger`.
"""

from __future__ import annotations

import threading
from collections.abc import Callable
from functools import cached_property
from random import Random
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from agentic_chaos.chaos.code_effects import Fail, Injection, Injector
from agentic_chaos.chaos.faults.reply_text import clean_copy
from agentic_chaos.chaos.hits import Site
from agentic_chaos.support import checks

if TYPE_CHECKING:
    from agentic_chaos.chaos.effects import Effect
    from agentic_chaos.models.chaos_event import ChaosEvent
    from agentic_chaos.protocols.call import Call

Category = Literal["harmless", "transient", "corrupt", "permanent", "semantic", "interruption"]

# Shared, because a lock inside a fault would stop it being copied or pickled.
_counting = threading.Lock()


class FaultOutcome(SimpleNamespace):
    """What `trigger` did: `event` is recorded, `raised` thrown, or else `result` returned."""

    def __init__(
        self,
        result: Any = None,
        event: ChaosEvent | None = None,
        raised: BaseException | None = None,
        baseline: Any = None,
    ) -> None:
        self.result = result
        self.event = event
        self.raised = raised
        self.baseline = baseline


class BaseFault:
    name: str = ""
    category: ClassVar[Category] = "semantic"
    summary: ClassVar[str] = ""
    lasting: ClassVar[bool] = False
    """Once it has fired on the wire, it is asked again for every call to the same target."""
    lasting_in_code: ClassVar[bool] = False
    """The same around a Python callable, for every call of the same step."""
    loops: ClassVar[bool] = False
    """It has the model ask for one thing over and over."""
    rare: ClassVar[bool] = False
    """It belongs to gateways and compatible servers, so only harm keeps its severity."""
    aims_at_history: ClassVar[bool] = False
    """Unless it is named, a search tries it only at a tool whose reply goes on to a model."""
    remedy: ClassVar[str] = ""
    """The advice for an agent that it stops, where "try again" would not do."""
    by_default: ClassVar[bool] = False
    """False if it is used only when named. Unless set, true for every category but semantic."""

    probability = 1.0
    _seed: int | None = None

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if "category" in vars(cls) and "by_default" not in vars(cls):
            cls.by_default = cls.category != "semantic"

    def __init__(self, probability: float = 1.0, seed: int | None = None) -> None:
        self.probability = checks.share("probability", probability)
        self._seed = seed

    def __repr__(self) -> str:
        settings = (f"{k}={v!r}" for k, v in vars(self).items() if k[0] != "_" and k != "rng")
        return f"{type(self).__name__}({', '.join(settings)})"

    @cached_property
    def rng(self) -> Random:
        """For the damage that the fault does."""
        return Random(self._seed)

    @cached_property
    def _sampler(self) -> Random:
        # Apart from `rng`, so that a dry run, which does no damage, samples as the real run does.
        return Random(self._seed)

    def twin(self) -> BaseFault:
        """A copy that will make the same random choices as this one, seeded or not."""
        from copy import deepcopy

        _ = self.rng, self._sampler  # Made on first use: unmade, each copy would make its own.
        return deepcopy(self)

    def should_trigger(self) -> bool:
        """Sample the probability. Asked once for each call or stream."""
        chance = self.probability
        return chance >= 1 or (chance > 0 and self._sampler.random() < chance)

    def describe(self) -> str:
        """The message of its event on the wire."""
        return self.summary

    def applies(self, call: Call) -> bool:
        """Whether it can hit this call on the wire. Pure and cheap."""
        return False

    def lingers(self, call: Call) -> bool:
        """Whether an earlier hit fails this call too, whatever its target, until it is mended."""
        return False

    def on_wire(self, call: Call) -> Effect | None:
        """None if it would change nothing."""
        return None

    def eligible(
        self,
        *,
        step_name: str | None = None,
        edge_id: str | None = None,
        from_node: str | None = None,
        to_node: str | None = None,
    ) -> bool:
        """Whether it can hit this Python call. Changes no state."""
        return True

    def in_code(self, site: Site) -> Injection | None:
        """Asked only for eligible calls. None lets the call pass."""
        return None

    def advance_preview(self) -> None:
        """Step the state that a hit would have stepped. Called on a dry run's copy."""

    def trigger(
        self,
        call: Callable[..., Any],
        *,
        step_id: str | None = None,
        step_name: str | None = None,
        call_args: tuple[Any, ...] = (),
        call_kwargs: dict[str, Any] | None = None,
        edge_id: str | None = None,
        from_node: str | None = None,
        to_node: str | None = None,
    ) -> FaultOutcome:
        """Hit `call` now, without sampling. If it is called, it gets the arguments given here."""
        site = Site(step_id, step_name, edge_id, from_node, to_node)
        injection = self.in_code(site) if is_eligible(self, site) else None
        call_kwargs = call_kwargs or {}
        if injection is None:
            return FaultOutcome(call(*call_args, **call_kwargs))
        injector, outcome = Injector(self.name, injection, site), FaultOutcome()
        injector.copy = clean_copy
        try:
            outcome.result = injector.run(call, (call_args, call_kwargs))
        except Exception as error:
            if injector.hit is None or not isinstance(injection.effect, Fail):
                raise
            outcome.raised = error
        outcome.event = injector.hit.event if injector.hit else None
        outcome.baseline = injector.baseline
        return outcome


class CountingFault(BaseFault):
    """A fault whose effect depends on how often it has hit."""

    _hits = 0

    def next_hit(self) -> int:
        """Count a hit, and return its number from 1."""
        with _counting:
            self._hits += 1
            return self._hits

    def advance_preview(self) -> None:
        self.next_hit()


_DERIVED_TRIGGER = BaseFault.trigger


def has_own_trigger(fault: BaseFault) -> bool:
    return getattr(fault.trigger, "__func__", None) is not _DERIVED_TRIGGER


def hits_calls(fault: BaseFault) -> bool:
    """Whether it has any effect on a Python call."""
    return has_own_trigger(fault) or type(fault).in_code is not BaseFault.in_code


def is_eligible(fault: BaseFault, site: Site) -> bool:
    _, step_name, edge_id, from_node, to_node = site
    return fault.eligible(
        step_name=step_name, edge_id=edge_id, from_node=from_node, to_node=to_node
    )
