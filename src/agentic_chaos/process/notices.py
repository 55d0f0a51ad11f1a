"""What the processes of one run have said about themselves over the link."""

import os
from typing import Any

from agentic_chaos.process.ending import Crash, SideEffect
from agentic_chaos.support.redact import Redactor

MAX_EFFECTS = 1_000


class Notices:
    def __init__(self, redactor: Redactor) -> None:
        self._redactor = redactor
        self._skipped: dict[int, float] = {}
        self.python_seen = False
        self.main_pids: list[int] = []
        """The Python processes that no other Python under the command started."""
        self.crash: Crash | None = None
        """The uncaught exception, if any, of the last main process to end."""
        self.marked: tuple[bool, str] | None = None
        self.effects: dict[SideEffect, None] = {}
        self.contained: dict[str, None] = {}
        self.remarks: dict[str, None] = {}
        self.logs: set[str] = set()
        self.dialled: set[int] = set()
        """The inodes of the sockets that carry calls which the engine has let out."""
        self.served: set[str] = set()
        """The files that MCP servers have changed."""
        self.profile: dict[str, Any] | None = None
        self.called_on_import = False

    @property
    def skipped(self) -> float:
        return sum(self._skipped.copy().values())

    def skipped_by(self, pid: int, seconds: float) -> None:
        if seconds > self._skipped.get(pid, 0.0):
            self._skipped[pid] = seconds

    def note(self, effect: SideEffect) -> None:
        if len(self.effects) < MAX_EFFECTS and effect.target not in self.logs:
            self.effects[effect] = None

    def take(self, notice: dict[str, Any]) -> None:
        """docs/link.md lists the topics. Unknown ones are ignored."""
        match notice["topic"]:
            case "started":
                self.python_seen = True
                if notice["main"]:
                    self.main_pids.append(notice["pid"])
            case "variable":
                self._redactor.learn_environment({notice["name"]: notice["value"]})
                self._redactor.learn_carried(notice["value"])
            case "mark":
                self.marked = notice["success"], notice["reason"]
            case "effect":
                self.note(SideEffect(*(notice[name] for name in SideEffect._fields)))
            case "dialling":
                self.dialled.add(notice["inode"])
            case "log":
                self.logs |= {notice["path"], os.path.realpath(notice["path"])}
            case "exiting":
                self.crash = Crash(**notice["crash"]) if notice["crash"] else None
                self.profile = notice.get("profile")
