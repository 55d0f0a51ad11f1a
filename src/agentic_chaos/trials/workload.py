"""What a trial runs. Today that is one command, which `process.launcher.Launcher` starts."""

from typing import Protocol

from agentic_chaos.process.agent import Mode
from agentic_chaos.process.ending import Ending
from agentic_chaos.protocols.steps import Handler
from agentic_chaos.support.redact import Redactor


class Execution(Protocol):
    """One run of a workload, however many processes that takes."""

    def start(self, handler: Handler) -> None:
        """`handler` gets every call that it makes."""

    def now(self) -> float:
        """Seconds since the start, skipped time included."""

    def cpu_seconds(self) -> float: ...

    def stop(self, reason: str) -> None:
        """Never blocks. The first reason becomes its ending's `stopped`."""

    def wait(self, timeout: float | None = None) -> Ending | None:
        """None if it is still going after `timeout` real seconds."""


class Workload(Protocol):
    redactor: Redactor
    hooked: bool
    """Our hooks run inside it, so it can be on virtual time."""

    def prepare(self, mode: Mode) -> Execution: ...

    def warm(self, clean: Ending) -> str | None:
        """Get ready to fork, from a profiled run. Returns why not, if runs must start afresh."""
