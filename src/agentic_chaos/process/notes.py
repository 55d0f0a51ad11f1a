"""What the processes of one run have said about themselves."""

from typing import Any

from agentic_chaos.process.ending import Crash, SideEffect
from agentic_chaos.support.redact import Redactor

MAX_EFFECTS = 1_000


class Notes:
    def __init__(self, redactor: Redactor) -> None:
        self._redactor = redactor
        self._skipped: dict[int, float] = {}
        self.python_seen = False
        self.main_pids: list[int] = []
        """The Python processes that no other Python under the command started."""
        self.crash: Crash | None = None
        """That of the last main process to end."""
        self.marked: tuple[bool, str] | None = None
        self.effects: dict[SideEffect, None] = {}
        self.profile: dict[str, Any] | None = None
        self.called_on_import = False

    @property
    def skipped(self) -> float:
        return sum(self._skipped.copy().values())

    def skipped_by(self, pid: int, seconds: float) -> None:
        if seconds > self._skipped.get(pid, 0.0):
            self._skipped[pid] = seconds

    def take(self, topic: str, pid: int, details: Any) -> None:
        match topic, details:
            case "started", (is_main,):
                self.python_seen = True
                if is_main:
                    self.main_pids.append(pid)
            case "variable", (name, value):
                self._redactor.learn_environment({name: value})
                self._redactor.learn_carried(value)
            case "mark", (success, reason):
                self.marked = success, reason
            case "effect", _ if len(self.effects) < MAX_EFFECTS:
                self.effects[SideEffect(*details)] = None
            case "exiting", (crash, profile):
                self.crash = crash and Crash(*crash)
                self.profile = profile
