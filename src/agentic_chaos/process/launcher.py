"""Starts runs of one agent, and sees that none outlives us."""

import os
import subprocess
import sys
import threading
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial
from typing import TYPE_CHECKING

from agentic_chaos.in_agent import variables
from agentic_chaos.process.agent import Agent, Mode
from agentic_chaos.process.ending import Ending
from agentic_chaos.process.processes import POSIX, Process, Reaper
from agentic_chaos.process.proxies import Proxies
from agentic_chaos.process.routing import plan_routes
from agentic_chaos.process.run import OpenProxies, Run
from agentic_chaos.support.errors import UsageError
from agentic_chaos.support.redact import Redactor

if TYPE_CHECKING:
    from agentic_chaos.process.forks import Forks

_BOOT_FOLDER = os.path.join(os.path.dirname(os.path.abspath(variables.__file__)), "boot")
_CLOSED = "the launcher closed"


class Launcher:
    """Use it as a context manager. Any thread may prepare and start runs."""

    def __init__(self, agent: Agent) -> None:
        agent.check()
        self.agent = agent
        self.hooked = agent.hooked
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

    def prepare(self, mode: Mode) -> Run:
        return Run(self.agent, mode, self.redactor, self._open_proxies, self._spawn, self._track)

    def warm(self, clean: Ending) -> str | None:
        """Get forks ready from a profiled run. Returns why not, if runs must start afresh."""
        if not self.hooked:
            return "the agent is behind --upstream"
        if not (sys.platform.startswith("linux") and POSIX and hasattr(os, "fork")):
            return "forking is safe only on Linux"
        from agentic_chaos.process.forks import Forks, Unforkable

        try:
            self._forks = Forks(clean, self._spawn_fresh, self._reaper, self.redactor)
        except Unforkable as reason:
            return str(reason)
        self._resources.callback(self._forks.close)
        return None

    def _spawn(
        self, mode: Mode, added: dict[str, str], stdio: Sequence[int | None], own_group: bool
    ) -> tuple[Process, bool]:
        """The new process, and whether it is a fork."""
        forks = self._forks if mode.fork and mode.isolated else None
        if forks and (fork := forks.fork(added, stdio)):
            return fork, True
        return self._spawn_fresh(added, stdio, own_group), False

    def _spawn_fresh(
        self,
        added: dict[str, str],
        stdio: Sequence[int | None],
        own_group: bool,
        pass_fds: Sequence[int] = (),
    ) -> Process:
        try:
            return subprocess.Popen(
                self.agent.command,
                cwd=self.agent.cwd,
                env=self._environment(added, captured=stdio[1] is not None),
                stdin=stdio[0],
                stdout=stdio[1],
                stderr=stdio[2],
                start_new_session=own_group,
                pass_fds=pass_fds,
            )
        except OSError as error:
            raise UsageError(f"Cannot run '{self.agent.command[0]}': {error.strerror}.") from None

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

    def _environment(self, added: dict[str, str], captured: bool) -> dict[str, str]:
        environment = {**self._defaults, **os.environ}
        for inherited in (variables.HOOKS, variables.MAIN_PID):  # We may be under a launcher too.
            environment.pop(inherited, None)
        if self.hooked:
            paths = (_BOOT_FOLDER, environment.get("PYTHONPATH"))
            environment["PYTHONPATH"] = os.pathsep.join(filter(None, paths))
        if captured:
            environment["PYTHONUNBUFFERED"] = "1"  # A killed process cannot flush.
        if self._routes:
            # A company's HTTP proxy could not reach ours.
            bypassed = environment.get("no_proxy") or environment.get("NO_PROXY")
            hosts = "*" if bypassed == "*" else ",".join(filter(None, (bypassed, "127.0.0.1")))
            environment.update(no_proxy=hosts, NO_PROXY=hosts)
        return environment | added
