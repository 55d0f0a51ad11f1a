"""What the processes of one run have said about themselves over the link."""

import os
import threading
from collections import defaultdict
from collections.abc import Callable, Generator
from typing import Any

from agentic_chaos.in_agent.places import Places
from agentic_chaos.intercept.mcp.command import ServerNames
from agentic_chaos.process.checkpoints import Checkpointer
from agentic_chaos.process.ending import Crash, SideEffect
from agentic_chaos.process.inside import Inside
from agentic_chaos.process.origins import KnownOrigins
from agentic_chaos.process.relaying import Relaying, with_steps_changed
from agentic_chaos.process.report import Report
from agentic_chaos.process.shared_clock import SharedClock
from agentic_chaos.protocols.http import Request
from agentic_chaos.protocols.steps import Exchange, Handler, Step
from agentic_chaos.support.redact import Redactor

MAX_EFFECTS = 1_000


class Notices:
    def __init__(self, redactor: Redactor, origins: KnownOrigins | None = None) -> None:
        self.origins = origins or KnownOrigins()
        self._redactor = redactor
        self._skipped: dict[int, float] = {}
        self.reports: defaultdict[int | None, Report] = defaultdict(Report)
        """For each service by its place, and under None for the command."""
        self.now: Callable[[], float] = lambda: 0.0
        self.roots: Callable[[], list[int]] = list
        """The pids of the command and the services."""
        self.on_imports: Callable[[int | None, int, dict[str, Any]], None] = lambda *_: None
        """Gets the service, the pid and the latest part of its profile."""
        self.checkpointer: Checkpointer | None = None
        self.tests: list[tuple[float, str]] = []
        self.skipped_tests: set[str] = set()
        self.sender = threading.local()
        """On a thread of the link, `service` is as in the message that it is handling."""
        self.last_unhooked = 0
        """The last process whose connection the sandbox brought to us."""
        self.inside = Inside()
        self.clock = SharedClock()
        self.open_calls: set[object] = set()
        self.error_answers: list[int] = []
        self.escaped: dict[Crash, None] = {}
        self.marked: tuple[bool, str] | None = None
        self.effects: dict[SideEffect, None] = {}
        self.places: Places | None = None
        """Where hooks do the sandbox's work: which writes would outlast the run."""
        self.sources: dict[str, str] = {}
        self.ran: list[tuple[float, dict[str, int]]] = []
        self.opaque_tests = False
        self.server_names = ServerNames()
        self.contained: dict[str, None] = {}
        self.remarks: dict[str, None] = {}
        self.untested_interpreter = ""
        self.logs: set[str] = set()
        self.dialled: set[int] = set()
        """The inodes of the sockets that carry calls which the engine has let out."""
        self.served: set[str] = set()
        """The files that MCP servers have changed."""

    @property
    def skipped(self) -> float:
        return sum(self._skipped.copy().values())

    @property
    def services_called(self) -> bool:
        return any(each.called for n, each in self.reports.copy().items() if n is not None)

    def counting(self, handler: Handler) -> Handler:
        """`handler`, with its exchanges in `open_calls` while they last."""

        def counted(exchange: Exchange) -> Generator[Step, Any, None]:
            self.open_calls.add(exchange)
            try:
                yield from with_steps_changed(exchange, lambda step: step)
            finally:
                self.open_calls.discard(exchange)

        def open_exchange(request: Request) -> Exchange | None:
            exchange = handler.open(request)
            return exchange and counted(exchange)

        return Relaying(handler, open_exchange)

    def begin_life(self) -> None:
        """How an earlier life ended is not how the run ends."""
        self.marked, self.error_answers, self.escaped = None, [], {}
        self.reports[None] = Report()

    def skipped_by(self, pid: int, seconds: float) -> None:
        if seconds > self._skipped.get(pid, 0.0):
            self._skipped[pid] = seconds

    def take_news(self, message: dict[str, Any]) -> None:
        """What any message may carry along."""
        self.sources.update(message.get("sources", ()))
        if ran := message.get("ran"):
            self.ran.append((self.now(), ran))

    def note(self, effect: SideEffect) -> None:
        if len(self.effects) < MAX_EFFECTS and effect.target not in self.logs:
            self.effects[effect] = None

    def attempted(self, notice: dict[str, Any]) -> bool:
        """Notes the work if it would outlast the run, and says whether it would."""
        effect = _effect_in(notice)
        if matters := effect.kind != "file" or not self.places or self.places.matter(effect.target):
            self.note(effect)
        return matters

    def take(self, notice: dict[str, Any]) -> None:
        """docs/link.md lists the topics. Unknown ones are ignored."""
        report = self.reports[notice.get("service")]
        match notice["topic"]:
            case "started":
                report.hooked = True
                if notice["main"]:
                    report.main_pids.append(notice["pid"])
            case "real_clock":
                self.untested_interpreter = notice["interpreter"]
            case "variable":
                self._redactor.learn_environment({notice["name"]: notice["value"]})
                self._redactor.learn_carried(notice["value"])
            case "imports":
                self.on_imports(notice.get("service"), notice["pid"], notice["imports"])
            case "mark":
                self.marked = notice["success"], notice["reason"]
            case "effect":
                self.note(_effect_in(notice))
            case "testing":
                self.opaque_tests = True
            case "dialling":
                self.dialled.add(notice["inode"])
            case "log":
                self.logs |= {notice["path"], os.path.realpath(notice["path"])}
            case "listening":
                self.inside.add((notice["host"], notice["port"]))
            case "answered":
                self.error_answers.append(notice["status"])
            case "escaped" if len(self.escaped) < MAX_EFFECTS:
                self.escaped[_crash_in(notice)] = None
            case "test" if notice["running"] is None:
                self.skipped_tests.add(notice["skipped_test"])
            case "test":
                if notice["running"] and report.called_before_tests is None:
                    report.called_before_tests = report.called
                self.tests.append((self.now(), notice["running"]))
            case "exiting":
                report.crash = _crash_in(notice) if notice["crash"] else None
                report.profile = notice.get("profile")


def _crash_in(notice: dict[str, Any]) -> Crash:
    crash = Crash(**notice["crash"])
    return crash._replace(stack=tuple(crash.stack))


def _effect_in(notice: dict[str, Any]) -> SideEffect:
    return SideEffect(*(notice[name] for name in SideEffect._fields))
