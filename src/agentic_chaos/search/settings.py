"""What a search is asked to do, as plain data that a cluster's workers can be sent."""

import re
from typing import NamedTuple

from agentic_chaos.launch.agent import Agent
from agentic_chaos.runs.check import Check
from agentic_chaos.wire.classify import Classifier


class Settings(NamedTuple):
    """All that one trial depends on."""

    agent: Agent
    check: Check = Check()
    gave_up: re.Pattern[str] | None = None
    target: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    read_only: tuple[str, ...] = ()
    allow_writes: tuple[str, ...] = ()
    allow_effects: bool = False
    deadline: float = 120.0
    max_live_calls: int = 100
    fork: bool = True
    virtual_time: bool = True

    def classifier(self) -> Classifier:
        return Classifier(target=self.target, ignore=self.ignore, read_only=self.read_only)

    @property
    def patience(self) -> float:
        """The real seconds of silence that make a hang. Past the deadline, so slow is not hung."""
        return self.deadline + max(10.0, self.deadline / 2)


class Extent(NamedTuple):
    """How far a search goes."""

    faults: tuple[str, ...] = ()
    """Empty for the default faults, with bursts."""
    depth: int = 1
    max_trials: int | None = None
    jobs: int = 1


class Unexplorable(Exception):
    """The search cannot start. The message says why, and what to try."""
