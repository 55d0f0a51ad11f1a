"""Installs our hooks in a Python process, before any of the agent's code runs."""

import atexit
import os
import sys
from functools import partial
from typing import TYPE_CHECKING, Any

from agentic_chaos.in_agent import crashes, variables
from agentic_chaos.in_agent.link.client import Link, link_to
from agentic_chaos.in_agent.serving import Serving, before_termination
from agentic_chaos.intercept import in_process
from agentic_chaos.intercept.on_import import when_imported

if TYPE_CHECKING:
    from agentic_chaos.in_agent.profile import Profile

# These only start the agent, so what they do is not its doing.
_LAUNCHERS = frozenset({"poetry", "pipenv", "pdm", "hatch", "pipx", "conda", "tox", "nox"})


class Hooks:
    def __init__(self, link: Link) -> None:
        self.link = link
        self._profile: Profile | None = None
        self._serving = Serving(link)
        self._is_joining = False

    def install(self) -> None:
        """The part that must come before the agent's imports. Forks inherit it."""
        from agentic_chaos.intercept.attaching import attach

        atexit.register(self._report_exit)  # The first to be registered is the last to run.
        self._report_variables()
        self._serving.install()
        in_process.observer = self._serving
        if _is_on_virtual_time():
            from agentic_chaos.in_agent.virtual import patches

            patches.install()
        attach(self.link, final=True)
        when_imported("agentic_chaos.chaos.context", self._reach_functions)
        when_imported("asyncio", _follow_tasks)

    def begin_run(self) -> None:
        """The part that each run does for itself."""
        wanted = variables.hooks()
        self._serving.rebinds = "served" in wanted or "mute" in wanted
        if _is_on_virtual_time():
            from agentic_chaos.in_agent.virtual import clock, interpreters, lanes, pacer

            if interpreter := interpreters.untested():
                self.link.tell("real_clock", interpreter)
            else:
                clock.put_forward(float(os.environ[variables.CLOCK_AHEAD]))
            pacer.take_over(self.link, float(os.environ[variables.PATIENCE]), "served" in wanted)
            self._serving.on_listen = pacer.follow_sockets
            if "resumed" in wanted:  # It may wait for a lock of its first life to expire.
                lanes.mark_hit()
        if "profile" in wanted and _is_main():
            from agentic_chaos.in_agent.profile import Profile

            tell = partial(self.link.tell, "imports") if "imports" in wanted else None
            self._profile = Profile(tell)
            if variables.SERVICE in os.environ:
                before_termination(self._report_exit)
        if "tools" in wanted:
            from agentic_chaos.in_agent.tools.finding import ToolFinder

            self.link.on_request = ToolFinder(self.link).notice
        if "tests" in wanted and _is_main():
            from agentic_chaos.in_agent.pytest_loading import load_with_pytest

            load_with_pytest()
        if "dial" in wanted:
            from agentic_chaos.in_agent.dialling import announce_connections

            announce_connections(self.link)
        if "logs" in wanted or "mute" in wanted:
            from agentic_chaos.in_agent.log_files import watch_logs

            watch_logs(self.link, muted="mute" in wanted)
        if "watch" in wanted or "block" in wanted:
            from agentic_chaos.in_agent.effects import Guard

            Guard(self.link, blocking="block" in wanted).install()
        if "lines" in wanted:
            from agentic_chaos.in_agent.lines import LineCounter

            LineCounter(self.link, int(os.environ[variables.COUNTED_CALLS])).install()
        self.link.tell("started", _is_main())

    def begin_fork(self, added: dict[str, str], outlet: int | None = None) -> None:
        """Make a fork of the warm process a run of its own, given that run's variables.

        With an `outlet`, it leaves checkpoints.
        """
        self._join_run(added)
        self.begin_run()
        if outlet is not None:
            from agentic_chaos.in_agent.checkpoints import Checkpoints

            Checkpoints(self.link, outlet, self._join_run)

    def _join_run(self, added: dict[str, str]) -> None:
        self.link.pool.address = added[variables.LINK]
        self._is_joining = True  # These variables are the launcher's own, so no news to it.
        os.environ.update(added)
        _become_main()
        self._is_joining = False

    def _reach_functions(self, _: object) -> None:
        from agentic_chaos.in_agent.functions import stand_by

        stand_by(self.link)

    def _report_variables(self) -> None:
        putenv, unsetenv = os.putenv, os.unsetenv

        def reporting_putenv(name: Any, value: Any, /) -> None:
            putenv(name, value)
            if self._is_joining:
                return
            change = os.fsdecode(name), os.fsdecode(value)
            self.link.tell("variable", *change)
            if self._profile:
                self._profile.note_variable(*change)

        def noting_unsetenv(name: Any, /) -> None:
            unsetenv(name)
            if self._profile:
                self._profile.note_variable(os.fsdecode(name), None)

        os.putenv, os.unsetenv = reporting_putenv, noting_unsetenv

    def _report_exit(self) -> None:
        if _is_main():
            self.link.tell("exiting", crashes.uncaught(), self._profile and self._profile.finish())


def _follow_tasks(asyncio: object) -> None:
    from agentic_chaos.in_agent import stack

    stack.follow_tasks(asyncio)


def _is_on_virtual_time() -> bool:
    """With services there is one clock for all. A server's work is often done by its children."""
    return "virtual" in variables.hooks() and (_is_main() or "served" in variables.hooks())


_main_pid = 0


def _is_main() -> bool:
    return _main_pid == os.getpid()


def _become_main() -> None:
    global _main_pid
    _main_pid = os.getpid()
    os.environ[variables.MAIN_PID] = str(_main_pid)


def start() -> Hooks | None:
    address = os.environ.get(variables.LINK)
    if not address or not variables.hooks() or os.path.basename(sys.argv[0]) in _LAUNCHERS:
        return None
    if os.environ.get(variables.MAIN_PID) in (None, str(os.getpid())):
        _become_main()
    hooks = Hooks(link_to(address))
    try:
        hooks.install()
        if variables.FORK_SERVER not in os.environ:
            hooks.begin_run()
    except Exception:
        import traceback

        hooks.link.report_bug(traceback.format_exc())
        # Unhooked, the agent would make real calls that nothing guards.
        os._exit(70)
    return hooks


def serve_forks_if_asked(hooks: Hooks | None) -> None:
    if hooks and (descriptor := os.environ.pop(variables.FORK_SERVER, None)):
        from agentic_chaos.in_agent.fork_server import serve

        serve(int(descriptor), hooks.begin_fork, "tests" in variables.hooks())
