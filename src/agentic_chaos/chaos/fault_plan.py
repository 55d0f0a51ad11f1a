"""What the fault options of a command ask for."""

import os
from collections.abc import Container, Sequence
from typing import NamedTuple

from agentic_chaos.chaos.context import ChaosSession
from agentic_chaos.chaos.draws import (
    RECOVERABLE,
    RandomDraw,
    default_fault_names,
    seeded,
)
from agentic_chaos.chaos.faults.base import BaseFault
from agentic_chaos.chaos.faults.interruptions import KILLS
from agentic_chaos.chaos.faults.registry import fault_named, load_plugins
from agentic_chaos.chaos.local_tools import AT_ANY_LOCAL_TOOL
from agentic_chaos.chaos.schedule import Schedule
from agentic_chaos.safety import CircuitBreaker
from agentic_chaos.support.errors import UsageError
from agentic_chaos.support.files import StrPath

DEFAULT_PROBABILITY = 0.3


def parse_fault_names(text: str) -> list[str]:
    load_plugins()
    names = [fault_named(name.strip()).name for name in text.split(",") if name.strip()]
    if not names:
        raise UsageError("No fault is named. `agentic-chaos faults` lists them.")
    return list(dict.fromkeys(names))


class FaultPlan(NamedTuple):
    """Its faults keep state: copy the plan for each run."""

    faults: Sequence[BaseFault] = ()
    schedule: Schedule | None = None
    seed: int = 0
    source: str = "no faults"
    named: bool = True
    breaker: CircuitBreaker | None = None
    dry_run: bool = False

    @classmethod
    def following(cls, schedule: Schedule, seed: int = 0) -> "FaultPlan":
        return cls([seeded(name) for name in schedule.fault_names], schedule, seed, str(schedule))

    @classmethod
    def of(
        cls,
        inject: str | None = None,
        profile: str | None = None,
        at: str | None = None,
        probability: float | None = None,
        seed: int | None = None,
        profile_file: StrPath = "chaos.toml",
    ) -> "FaultPlan":
        if sum(choice is not None for choice in (inject, profile, at)) > 1:
            raise UsageError("Give only one of --inject, --profile and --at.")
        if probability is not None and (profile is not None or at is not None):
            raise UsageError("--probability tunes --inject; it does not go with --profile or --at.")
        if probability is not None and not 0 <= probability <= 1:
            raise UsageError(f"--probability must be from 0 to 1, not {probability}.")
        if profile is not None:
            return cls._of_profile(profile, profile_file, seed)
        if seed is None:
            seed = int.from_bytes(os.urandom(3), "big")
        if at is not None:
            return cls.following(Schedule.parse(at), seed)
        if inject is None:
            names, source = default_fault_names(RECOVERABLE), ", ".join(RECOVERABLE) + " faults"
        else:
            names = parse_fault_names(inject)
            source = ", ".join(names)
        if probability is None:
            probability = DEFAULT_PROBABILITY if inject is None else 1.0
        faults = [seeded(name, probability) for name in names]
        return cls(
            faults, None, seed, f"{source} at probability {probability:g}", inject is not None
        )

    @classmethod
    def _of_profile(cls, name: str, path: StrPath, seed: int | None) -> "FaultPlan":
        from agentic_chaos.chaos.profiles import load_profile, profile_seed

        try:
            faults = load_profile(name, path)
            if seed is None:
                seed = profile_seed(name, path)
        except (OSError, ValueError) as error:
            raise UsageError(str(error)) from error
        if seed is None:
            seed = int.from_bytes(os.urandom(3), "big")
        for fault in faults:
            fault.rng.seed(seed)
        return cls(faults, None, seed, f"profile {name}")

    @property
    def names_local_tools(self) -> bool:
        """Whether a real run is to break local tools, which by default it leaves alone."""
        by_signature = self.schedule is None or any(s.anchor for s in self.schedule.strikes)
        return self.named and by_signature and any(f.name in AT_ANY_LOCAL_TOOL for f in self.faults)

    @property
    def needs_resume(self) -> bool:
        return any(fault.name in KILLS for fault in self.faults)

    def remarks_on(self, fired: Container[str]) -> list[str]:
        """A line on the faults that the user named and that are not among these, if any."""
        unfired = [fault.name for fault in self.faults if self.named and fault.name not in fired]
        return [f"Never fired: {', '.join(unfired)}."] if unfired else []

    def session(self, max_events: int | None = None) -> ChaosSession:
        session = ChaosSession(
            self.faults,
            breaker=self.breaker,
            dry_run=self.dry_run,
            max_events=max_events,
            schedule=self.schedule,
        )
        session.chooser.draw = RandomDraw(session.selector.faults, self.seed, named=self.named)
        return session

    def describe(self) -> str:
        return f"{self.source}, seed {self.seed}"
