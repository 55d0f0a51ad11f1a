"""Starts runs of one agent, and sees that none outlives us."""

import os
import threading
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from functools import cached_property, partial
from typing import TYPE_CHECKING

from agentic_chaos.in_agent import variables
from agentic_chaos.process.agent import Agent, Mode
from agentic_chaos.process.cell import Cell, Program, Stdio
from agentic_chaos.process.ending import Ending
from agentic_chaos.process.notices import Notices
from agentic_chaos.process.processes import LINUX, Process, Reaper
from agentic_chaos.process.proxies import Proxies
from agentic_chaos.process.routing import plan_routes
from agentic_chaos.process.run import OpenProxies, Run
from agentic_chaos.support.errors import UsageError
from agentic_chaos.support.redact import Redactor

if TYPE_CHECKING:
    from agentic_chaos.process.forks import Forks
    from agentic_chaos.process.sandbox.hooked import Sandbox

_BOOT_FOLDER = os.path.join(os.path.dirname(os.path.abspath(variables.__file__)), "boot")
_CLOSED = "the launcher closed"


class Launcher:
    """Use it as a context manager. Any thread may prepare and start runs."""

    def __init__(self, agent: Agent, note: Callable[[str], None] = lambda text: None) -> None:
        agent.check()
        self.agent = agent
        self._note = note
        self._cwd = os.path.abspath(agent.cwd or ".")
        environment = agent.environment()
        dotenv = agent.dotenv()
        self._defaults = {name: value for name, value in agent.env if name not in dotenv}
        self.redactor = Redactor(os.environ)
        self.redactor.learn_environment(dotenv)
        for text in (" ".join(agent.command), *agent.upstreams, *environment.values()):
            self.redactor.learn_carried(text)
        self.redactor.learn_assigned(agent.command)
        self._routes = plan_routes(agent.upstreams, agent.routes, environment)
        self.proxied = tuple(route.variable for route in self._routes)
        self._open_proxies: OpenProxies | None = None
        self._runs: set[Run] = set()
        self._forks: Forks | None = None
        self._resources = ExitStack()
        self._closed = threading.Event()

    def __enter__(self) -> "Launcher":
        if self._routes:
            from agentic_chaos.intercept.proxy import ProxyThread

            thread = self._resources.enter_context(ProxyThread())
            self._open_proxies = partial(Proxies, thread, self._routes)
        self._reaper = Reaper()
        self._resources.callback(self._reaper.close)
        return self

    def __exit__(self, *_: object) -> None:
        self._closed.set()
        with self._resources:
            runs = self._runs.copy()
            for run in runs:
                run.stop(_CLOSED)
            for run in runs:
                run.wait()

    @cached_property
    def sandbox(self) -> "Sandbox":
        """First ask for it before any runs overlap."""
        from agentic_chaos.process.sandbox.levels import open_sandbox

        return self._resources.enter_context(closing(open_sandbox(self.agent, self._note)))

    def unseen(self) -> list[str]:
        return self.sandbox.unseen_in(self.agent)

    def prepare(self, mode: Mode) -> Run:
        notices, listeners = Notices(self.redactor), 1 + len({each.origin for each in self._routes})
        try:
            cell = self.sandbox.cell(mode, notices, listeners) if mode.sandbox else Cell()
        except OSError as error:
            raise UsageError(f"The sandbox failed: {error}.") from error
        spawn = partial(self._spawn, mode, cell)
        return Run(self.agent, mode, notices, cell, self._open_proxies, spawn, self._track)

    def warm(self, clean: Ending) -> str | None:
        """Get forks ready from a profiled run. Returns why not, if runs must start afresh."""
        if not LINUX:
            return "forking is safe only on Linux"
        from agentic_chaos.process.forks import Forks, Unforkable

        cell = self.sandbox.warm_cell() if "sandbox" in vars(self) else Cell()
        try:
            self._forks = Forks(clean, cell, self._program, self._reaper, self.redactor)
        except Unforkable as reason:
            return str(reason)
        self._resources.callback(self._forks.close)
        return None

    def _spawn(
        self, mode: Mode, cell: Cell, added: dict[str, str], stdio: Stdio, own_group: bool
    ) -> tuple[Process, bool]:
        """The new process, and whether it is a fork."""
        if self._forks and mode.fork and mode.isolated:
            with suppress(OSError):
                fields = {"variables": added, "cwd": self._cwd, "link": added[variables.LINK]}
                return cell.fork(self._forks, fields, stdio), True
        return cell.spawn(self._program(added, stdio[1] is not None), stdio, own_group), False

    def _track(self, run: Run, pid: int) -> Callable[[], None]:
        """See that `run` ends when we do. Returns what to call once it has ended by itself."""
        self._runs.add(run)
        self._reaper.watch(pid)
        if self._closed.is_set():
            run.stop(_CLOSED)

        def untrack() -> None:
            self._reaper.release(pid)
            self._runs.discard(run)

        return untrack

    def _program(self, added: dict[str, str], captured: bool = True) -> Program:
        environment = {**self._defaults, **os.environ}
        for inherited in (variables.HOOKS, variables.MAIN_PID):  # We may be under a launcher too.
            environment.pop(inherited, None)
        paths = (_BOOT_FOLDER, environment.get("PYTHONPATH"))
        environment["PYTHONPATH"] = os.pathsep.join(filter(None, paths))
        if captured:
            environment["PYTHONUNBUFFERED"] = "1"  # A killed process cannot flush.
        if self._routes:
            # A company's HTTP proxy could not reach ours.
            bypassed = environment.get("no_proxy") or environment.get("NO_PROXY")
            hosts = "*" if bypassed == "*" else ",".join(filter(None, (bypassed, "127.0.0.1")))
            environment.update(no_proxy=hosts, NO_PROXY=hosts)
        return Program(self.agent.command, self._cwd, environment | added)
