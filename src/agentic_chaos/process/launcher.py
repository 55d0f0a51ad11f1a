"""Starts runs of one agent, and sees that none outlives us."""

import os
import shlex
import threading
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, ExitStack, closing
from functools import cached_property, partial
from typing import TYPE_CHECKING

from agentic_chaos.in_agent import variables
from agentic_chaos.in_agent.link import discovery
from agentic_chaos.process.agent import Agent, Mode
from agentic_chaos.process.cell import Cell
from agentic_chaos.process.doors import Doors, OpenProxies
from agentic_chaos.process.ending import Ending
from agentic_chaos.process.head_start import HeadStart
from agentic_chaos.process.inside import Inside
from agentic_chaos.process.interpreters import is_hooked, is_python
from agentic_chaos.process.node import node_variables
from agentic_chaos.process.notices import Notices
from agentic_chaos.process.origins import KnownOrigins
from agentic_chaos.process.processes import LINUX, POSIX, Reaper
from agentic_chaos.process.proxies import Proxies
from agentic_chaos.process.routing import plan_routes
from agentic_chaos.process.run import Programs, Run
from agentic_chaos.process.starter import Starter
from agentic_chaos.support.errors import UsageError
from agentic_chaos.support.redact import Redactor

if TYPE_CHECKING:
    from agentic_chaos.process.sandbox.hooked import Sandbox
    from agentic_chaos.process.services import Served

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
        for text in (*agent.services, agent.resume or ""):
            self.redactor.learn_carried(text)
            self.redactor.learn_assigned(shlex.split(text))
        self._routes = plan_routes(agent.upstreams, agent.routes, environment)
        self.proxied = tuple(route.variable for route in self._routes)
        self._open_proxies: OpenProxies | None = None
        self._origins = KnownOrigins()
        self._runs: set[Run] = set()
        self._served: list[Served] = []
        self._starters: list[Starter] = []
        self._warmed: list[str | None] = []
        self._first_inside: Inside | None = None
        self._resources = ExitStack()
        self._closed = threading.Event()

    def __enter__(self) -> "Launcher":
        if self._routes:
            from agentic_chaos.intercept.proxy import ProxyThread

            thread = self._resources.enter_context(ProxyThread())
            self._open_proxies = partial(Proxies, thread, self._routes)
        self._reaper = Reaper()
        self._resources.callback(self._reaper.close)
        self._command = self._starter(self.agent.command)
        resume = self.agent.resume_command()
        is_same = resume == self.agent.command
        self._resume = self._command if is_same else self._starter(resume) if resume else None
        for number, words in enumerate(self.agent.service_commands()):
            from agentic_chaos.process.service import Habits
            from agentic_chaos.process.services import Served

            text = self.agent.services[number]
            self._served.append(Served(text, self._starter(words, number), Habits()))
        return self

    def __exit__(self, *_: object) -> None:
        self._closed.set()
        with self._resources, ExitStack() as warm_processes:
            for starter in self._starters:
                warm_processes.callback(starter.close)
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
        notices = Notices(self.redactor, self._origins)
        listeners = 1 + len({each.origin for each in self._routes})
        try:
            cell = self.sandbox.cell(mode, notices, listeners) if mode.sandbox else Cell()
        except OSError as error:
            raise UsageError(f"The sandbox failed: {error}.") from error
        if checkpointer := mode.checkpointer:
            notices.checkpointer, checkpointer.has_changed_files = checkpointer, cell.changes
        self._first_inside = self._first_inside or notices.inside
        if mode.sandbox and not cell.own_network and (self._served or self._first_inside.reached):
            cell.hold(_turn_at_the_ports(self.agent.services or self.agent.command))
        if mode.warms and self._may_warm_early():
            starters = [self._command, *(each.starter for each in self._served)]
            cell.hold(HeadStart(notices, starters, self._warm_cell))
        services = None
        if self._served:
            from agentic_chaos.process.services import Services

            services = Services(self._served, mode, cell, notices)
        doors = Doors(mode, cell, notices, self._open_proxies)
        stdin = self.agent.stdin if mode.stdin is None else mode.stdin
        programs = Programs(self._command, self._resume, stdin, services)
        return Run(programs, mode, notices, cell, doors, self._track)

    def warm(self, clean: Ending, *, after_collection: bool = False) -> str | None:
        """Get forks ready from a profiled run. Returns why not, if all must start afresh.

        With `after_collection` the command is pytest. A second call gets the first one's answer.
        """
        if not self._warmed:
            self._warmed.append(self._warm(clean, after_collection))
        return self._warmed[0]

    def hold(self, resource: AbstractContextManager[object]) -> None:
        self._resources.enter_context(resource)

    def saved_by_forking(self) -> float:
        return sum(each.saved_by_forking for each in self._starters)

    def _warm(self, clean: Ending, after_collection: bool) -> str | None:
        if not LINUX:
            return "forking is safe only on Linux"

        def warmed(starter: Starter, ending: Ending, collects: bool = False) -> str | None:
            if collects and self._routes:
                return "tests may read a proxy's address as they are collected"
            timed = ending._replace(real_seconds=clean.real_seconds)
            return starter.warm(timed, self._warm_cell, collects)

        reasons = [own := warmed(self._command, clean._replace(services=()), after_collection)]
        if self._resume and self._resume is not self._command and not own and self._resumes_alike():
            warmed(self._resume, clean._replace(services=()))
        for served, ending in zip(self._served, clean.services, strict=False):
            reasons.append(warmed(served.starter, ending))
            if reasons[-1] and ending.profile:
                self._note(self.redactor.text(f"`{served.text}` starts afresh: {reasons[-1]}."))
        return own if all(reasons) else None

    def _warm_cell(self) -> Cell:
        return self.sandbox.warm_cell() if "sandbox" in vars(self) else Cell()

    def _may_warm_early(self) -> bool:
        """Only a sandbox that sees every effect can tell that an import is safe to repeat."""
        return LINUX and not self._warmed and self.sandbox.level != "none" and not self.unseen()

    def _resumes_alike(self) -> bool:
        """Whether `--resume` is sure to reach our hooks before any of its own code runs."""
        command, resume = self.agent.command, self.agent.resume_command() or ("",)
        has_flags = any(word.startswith("-") and word != "-m" for word in resume[1:2])
        alike = resume[0] == command[0] and (resume[1:2] == command[1:2] or not has_flags)
        return alike and is_python(command[0], self.agent.cwd)

    def _starter(self, command: Sequence[str], service: int | None = None) -> Starter:
        starter = Starter(
            command, self._cwd, self._environment, self._reaper, self.redactor, service
        )
        self._starters.append(starter)
        return starter

    def _track(self, run: Run) -> Callable[[], None]:
        """See that `run` ends when we do. Returns what to call once it has ended by itself."""
        self._runs.add(run)
        if self._closed.is_set():
            run.stop(_CLOSED)
        return partial(self._runs.discard, run)

    def _environment(self, captured: bool) -> dict[str, str]:
        environment = {**self._defaults, **os.environ}
        # We may be under a launcher too.
        for inherited in variables.OF_ONE_RUN:
            environment.pop(inherited, None)
        programs = (words[0] for words in self.agent.all_commands())
        wrapped = not all(is_hooked(program, self.agent.cwd) for program in programs)
        environment |= node_variables(environment, wrapped=wrapped)
        paths = (_BOOT_FOLDER, environment.get("PYTHONPATH"))
        environment["PYTHONPATH"] = os.pathsep.join(filter(None, paths))
        if captured:
            environment["PYTHONUNBUFFERED"] = "1"  # A killed process cannot flush.
        if self._routes:
            # A company's HTTP proxy could not reach ours.
            bypassed = environment.get("no_proxy") or environment.get("NO_PROXY")
            hosts = "*" if bypassed == "*" else ",".join(filter(None, (bypassed, "127.0.0.1")))
            environment.update(no_proxy=hosts, NO_PROXY=hosts)
        return environment


def _turn_at_the_ports(servers: Sequence[str]) -> AbstractContextManager[object]:
    """Runs that share the machine's ports take turns, whichever search they belong to."""
    import hashlib
    import tempfile

    from filelock import FileLock

    name = hashlib.sha256(ascii(servers).encode()).hexdigest()[:16]
    folder = discovery.folder() if POSIX else tempfile.gettempdir()
    lock = FileLock(os.path.join(folder, f"ports-{name}.lock"), thread_local=False)
    return lock.acquire(poll_interval=0.002)
