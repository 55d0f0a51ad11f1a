"""What the hooks in one program, the command or a service, have said of it."""

from typing import Any

from agentic_chaos.process.ending import Crash
from agentic_chaos.process.processes import Process


class Report:
    def __init__(self) -> None:
        self.hooked = False
        self.main_pids: list[int] = []
        """Its hooked processes that no other under it started."""
        self.crash: Crash | None = None
        """The uncaught exception, if any, of the last main process to end."""
        self.profile: dict[str, Any] | None = None
        self.called = False
        self.called_on_import = False
        self.called_before_tests: bool | None = None
        """None until pytest starts its first test."""

    def crash_with(self, exit_code: int, stderr: str) -> Crash | None:
        if exit_code == 0:
            return None
        from agentic_chaos.process import crashes

        reported = self.crash or crashes.fatal_signal(exit_code)
        if reported or self.hooked:
            return reported
        return crashes.crash_in(stderr, exit_code)

    def profile_of(self, process: Process) -> dict[str, Any] | None:
        if self.profile is None:
            return None
        alone = self.main_pids == [getattr(process, "own_pid", process.pid)]
        return self.profile | {
            "alone": alone,
            "called_on_import": self.called_on_import,
            "called_before_tests": self.called_before_tests,
        }
