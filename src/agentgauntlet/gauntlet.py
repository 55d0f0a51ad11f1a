"""Sets the engine up from a `State`, and tells of each hit in AgentGauntlet's words."""

from collections.abc import Sequence
from random import Random
from typing import Any

from agentgauntlet.scorecard import say
from agentgauntlet.state import INJECTORS, State
from agentic_chaos.chaos.context import ChaosSession
from agentic_chaos.chaos.draws import draw_weighted
from agentic_chaos.chaos.engine import WireEngine
from agentic_chaos.chaos.faults.base import BaseFault
from agentic_chaos.chaos.faults.gaslighter import GaslighterFault
from agentic_chaos.chaos.faults.mutator import MutatorFault
from agentic_chaos.chaos.faults.prompts import AmnesiaFault, DistractorFault
from agentic_chaos.protocols.call import Call
from agentic_chaos.support.text import printable


def build_injectors(state: State) -> dict[str, BaseFault]:
    """Raises UsageError for a setting that an injector refuses."""
    faults = (
        AmnesiaFault(strategy=state.amnesia_strategy),
        DistractorFault(),
        GaslighterFault(timeout_range=state.timeout_range),
        MutatorFault(mutation_rates=state.mutation_rates),
    )
    return {fault.name: fault for fault in faults}


class Gauntlet:
    """In-process: two injectors compete for model calls, and the other two for tool calls."""

    def __init__(self, state: State, seed: int | None) -> None:
        self._state = state
        # Apart from the draw, so that which calls are hit does not depend on what they carry.
        self._damage = Random(None if seed is None else f"damage {seed}")
        self._settings: object = None
        self._injectors: dict[str, BaseFault] = {}
        session = ChaosSession([], max_events=0)
        session.on_hit = self._on_hit
        session.chooser.draw = self._draw
        self.engine = WireEngine(session, evidence=False)

    def _draw(self, call: Call) -> BaseFault | None:
        if not self._state.active or not any(self._state.blast_radius.values()):
            return None
        return draw_weighted(self._pool(call), self._state.rng)

    def _pool(self, call: Call) -> list[tuple[BaseFault, float]]:
        state = self._state
        settings = (state.amnesia_strategy, *state.timeout_range, *state.mutation_rates.items())
        if settings != self._settings:
            self._injectors, self._settings = build_injectors(state), settings
            for injector in self._injectors.values():
                injector.rng = self._damage
        names = self._competitors(call)
        return [(self._injectors[name], state.blast_radius.get(name, 0.0)) for name in names]

    def _competitors(self, call: Call) -> Sequence[str]:
        if call.kind == "model":
            return ("amnesia", "distractor")
        targets = self._state.targets
        if targets is None or any(target in call.request.url for target in targets):
            return ("gaslighter", "mutator")
        return ()

    def _on_hit(self, injector: str, message: str, facts: dict[str, Any]) -> None:
        detail = printable(self._describe(injector, facts))
        self._keep(injector, detail)
        say(f"CHAOS EVENT: {injector.upper()}  {detail}")

    def _keep(self, injector: str, detail: str) -> None:
        self._state.events.append({"type": injector, "detail": detail, "fatal": False})

    def _describe(self, injector: str, facts: dict[str, Any]) -> str:
        if facts.get("kind") == "timeout":
            return f"ReadTimeout <- {facts['url']}"
        return _DETAILS[injector].format_map(facts)


class ProxyGauntlet(Gauntlet):
    """Behind the proxy, all four compete for every call."""

    def __init__(self, state: State, seed: int | None, upstream: str) -> None:
        super().__init__(state, seed)
        self._prefix = _path_of(upstream).partition("?")[0].rstrip("/")

    def _competitors(self, call: Call) -> Sequence[str]:
        return INJECTORS if not call.request.body or call.json is not None else ()

    def _keep(self, injector: str, detail: str) -> None:
        """A proxy may run for days. The session's counts are enough for its scorecard."""

    def _describe(self, injector: str, facts: dict[str, Any]) -> str:
        path = _path_of(facts["url"]).removeprefix(self._prefix)
        return _PROXY_DETAILS[injector].format_map({**facts, "url": path})


_DETAILS = {
    "amnesia": "dropped context -> {url}",
    "distractor": "[{mode}] injected override -> {url}",
    "gaslighter": "{status_code} <- {url}",
    "mutator": "corrupted payload <- {url}",
}
_PROXY_DETAILS = {**_DETAILS, "mutator": "corrupted response <- {url}"}


def _path_of(url: str) -> str:
    return "/" + url.partition("://")[2].partition("/")[2]
