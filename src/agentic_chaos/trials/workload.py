"""What a trial runs. `process.launcher.Launcher` is one: a command, and any services."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Literal, Protocol

from agentic_chaos.process.agent import Mode
from agentic_chaos.process.ending import Ending
from agentic_chaos.protocols.steps import Handler
from agentic_chaos.support.redact import Redactor

if TYPE_CHECKING:
    from agentic_chaos.process.sandbox.hooked import Sandbox


class Execution(Protocol):
    """One run of a workload, however many processes that takes."""

    def start(self, handler: Handler) -> None:
        """`handler` gets every call that it makes."""

    def now(self) -> float:
        """Seconds since the start, skipped time included."""

    def cpu_seconds(self) -> float: ...

    def stop(self, reason: str) -> None:
        """Never blocks. The first reason becomes its ending's `stopped`."""

    def interrupt(
        self, how: Literal["cancel", "kill"], resumes: Callable[[int], bytes | None]
    ) -> None:
        """Signal the agent whose call this thread is handling.

        Once its command has ended, `resumes` gets the exit code. It gives the next life's input, or
        None for no such life.
        """

    def wait(self, timeout: float | None = None) -> Ending | None:
        """None if it is still going after `timeout` real seconds.

        Until `finish`, its services are still there, and the ending is its client's.
        """

    def linger(self, is_done: Callable[[], bool], seconds: float) -> None:
        """Before `finish`: give its services up to `seconds` on its clock, until `is_done`."""

    def finish(self) -> None:
        """Have its services shut down."""

    def check(self, command: str, given: bytes, timeout: float) -> tuple[int | None, str]:
        """Run a shell command beside what it has left. Gives the exit code, if any, and stderr."""

    def layers(self) -> tuple[str, str] | None:
        """Where we can read the files that it has changed, and those from before the clean run.

        The second may not exist. None unless its files are private.
        """

    def close(self) -> None: ...


class Workload(Protocol):
    redactor: Redactor

    @property
    def sandbox(self) -> "Sandbox": ...

    def unseen(self) -> list[str]:
        """The programs that it starts whose work the sandbox cannot see."""

    def prepare(self, mode: Mode) -> Execution: ...

    def warm(self, clean: Ending, *, after_collection: bool = False) -> str | None:
        """Get ready to fork, from a profiled run. Returns why not, if runs must start afresh."""

    def saved_by_forking(self) -> float:
        """The processor seconds that a fresh start takes more. 0 if all runs start afresh."""

    def hold(self, resource: AbstractContextManager[object]) -> None:
        """Until its last run has ended."""
