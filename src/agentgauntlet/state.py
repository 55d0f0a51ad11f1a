"""The settings and results that users read, and may change while chaos is on."""

from collections.abc import Iterable, Mapping, Sequence
from random import Random
from typing import Literal, TypedDict

from agentic_chaos.chaos.faults.mutator import DEFAULT_RATES
from agentic_chaos.support import checks
from agentic_chaos.support.errors import UsageError, suggestion

INJECTORS = ("amnesia", "distractor", "gaslighter", "mutator")
DEFAULT_BLAST_RADIUS = dict.fromkeys(INJECTORS, 0.1)
DEFAULT_FRAMEWORKS = ("openai", "requests")


class Event(TypedDict):
    type: str
    detail: str
    fatal: bool


class State:
    def __init__(self) -> None:
        self.active = False
        self.rng = Random()
        self.blast_radius = dict(DEFAULT_BLAST_RADIUS)
        self.frameworks: Sequence[str] = DEFAULT_FRAMEWORKS
        self.targets: Sequence[str] | None = None
        self.timeout_range: Sequence[float] = (0, 30)
        self.amnesia_strategy = "random"
        self.mutation_rates: Mapping[str, float] = dict(DEFAULT_RATES)
        self.clear()

    def clear(self) -> None:
        """Forget the events and the outcome."""
        self.events: list[Event] = []
        self.task_result: Literal["success", "failure"] | None = None
        self.task_reason: str | None = None
        self.crashed = False


STATE = State()


def weights(
    probability: float | None,
    blast_radius: Mapping[str, float] | None,
    injectors: Iterable[str] | None,
) -> dict[str, float]:
    """Each injector's weight in the draw."""
    given = DEFAULT_BLAST_RADIUS
    if probability is not None:
        given = dict.fromkeys(INJECTORS, checks.share("probability", probability))
    if blast_radius is not None:
        if not isinstance(blast_radius, Mapping):
            raise UsageError(f"blast_radius must map injectors to weights, not {blast_radius!r}.")
        given = {
            known_name("injector", name, INJECTORS): checks.amount(f"The weight of {name}", weight)
            for name, weight in blast_radius.items()
        }
    kept = INJECTORS if injectors is None else known_names("injector", injectors, INJECTORS)
    return {name: given.get(name, 0.0) if name in kept else 0.0 for name in INJECTORS}


def known_names(noun: str, names: Iterable[str], known: Sequence[str]) -> list[str]:
    """`names` may be one comma-separated string."""
    if isinstance(names, str):
        names = filter(str.strip, names.split(","))
    return [known_name(noun, name, known) for name in names]


def known_name(noun: str, name: str, known: Sequence[str]) -> str:
    plain = str(name).strip().lower()
    if plain not in known:
        hint = suggestion(plain, known) or f" Choose from {', '.join(known)}."
        raise UsageError(f"Unknown {noun} {name!r}.{hint}")
    return plain
