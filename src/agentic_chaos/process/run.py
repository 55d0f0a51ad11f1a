"""One run of the agent, from its start to its ending."""

import os
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack

from agentic_chaos.in_agent import variables
from agentic_chaos.in_agent.link.discovery import published
from agentic_chaos.process import processes
from agentic_chaos.process.agent import Agent, Mode
from agentic_chaos.process.cell import Cell, Program, Stdio
from agentic_chaos.process.ending import Crash, Ending
from agentic_chaos.process.input import TOO_MUCH, Feed
from agentic_chaos.process.link_server import LinkServer
from agentic_chaos.process.notices import Notices
from agentic_chaos.process.output import Capture
from agentic_chaos.process.proxies import Proxies
from agentic_chaos.process.relaying import with_short_stalls
from agentic_chaos.process.signals import SignalForwarder, has_terminal
from agentic_chaos.protocols.steps import Handler

OpenProxies = Callable[[Handler, Cell], Proxies]
Spawn = Callable[[dict[str, str], Stdio, bool], tuple[processes.Process, bool]]


class Run:
    """Made by `Launcher.prepare`."""

    def __init__(
        self,
        agent: Agent,
        mode: Mode,
        notices: Notices,
        cell: Cell,
        open_proxies: OpenProxies | None,
        spawn: Spawn,
        track: Callable[["Run", int], Callable[[], None]],
    ) -> None:
        self._agent = agent
        self._mode = mode
        self._open_proxies = open_proxies
        self._spawn = spawn
        self._track = track
        self._notices = notices
        self._cell = cell
        self._doors = ExitStack()
        self._link: LinkServer | None = None
        self._captures: list[Capture] = []
        self._feed: Feed | None = None
        self._forwarder: SignalForwarder | None = None
        self._live_pid: int | None = None
        self._started = time.monotonic()
        self._began = False
        self._stopped: str | None = None
        self._ending: Ending | None = None
        self._ended = threading.Event()

    def now(self) -> float:
        """Seconds since the start on the trial's clock, which includes skipped time."""
        return time.monotonic() - self._started + self._notices.skipped

    def cpu_seconds(self) -> float:
        """The processor time used so far by a run that is still going."""
        return processes.cpu_seconds(pid) if (pid := self._live_pid) else 0.0

    def start(self, handler: Handler) -> None:
        mode = self._mode
        own_group = mode.isolated or not has_terminal()
        try:
            with ExitStack() as handed_over:
                environment = self._open_doors(handler)
                stdio = self._open_stdio(handed_over)
                self._started = time.monotonic()
                process, forked = self._spawn(environment, stdio, own_group)
        except BaseException:
            self._doors.close()
            raise
        self._live_pid, self._began = process.pid, True
        self._doors.enter_context(published(process.pid, environment[variables.LINK]))
        if not mode.isolated:
            self._forwarder = SignalForwarder(process.pid, own_group)
        self._untrack = self._track(self, process.pid)
        threading.Thread(target=self._await_exit, args=(process, forked), daemon=True).start()
        if self._stopped is not None:
            self.stop(self._stopped)

    def stop(self, reason: str) -> None:
        """Kill the run. Never blocks, so a handler may call it. The first reason is kept."""
        if self._stopped is None:
            self._stopped = reason
        if self._link:
            self._link.muted = True
        if pid := self._live_pid:
            processes.kill_tree(pid)

    def wait(self, timeout: float | None = None) -> Ending | None:
        """The ending, or None if the run is still going after `timeout` real seconds."""
        if not self._ended.wait(timeout):
            return None
        if self._forwarder:
            self._forwarder.restore()
        return self._ending

    def check(self, command: str, given: bytes, timeout: float) -> tuple[int | None, str]:
        """Run a shell command beside what the run has left. Gives its exit code and its stderr.

        The code is None if it took too long.
        """
        shell = ["/bin/sh", "-c"] if processes.POSIX else ["cmd", "/c"]
        program = Program([*shell, command], os.getcwd(), dict(os.environ))
        said = Capture(None, lambda: None)
        feed = Feed(given, lambda: None)
        with (
            open(feed.read_end) as stdin,
            open(os.devnull, "w") as out,
            open(said.write_end) as err,
        ):
            process = self._cell.spawn_check(program, [each.fileno() for each in (stdin, out, err)])
        timer = threading.Timer(timeout, processes.kill_tree, [process.pid])
        timer.daemon = True
        timer.start()
        try:
            code = process.wait()
            return None if timer.finished.is_set() else code, said.text()
        finally:
            timer.cancel()
            processes.kill_group(process.pid)

    def close(self) -> None:
        """Ends the run if it is still going. A real run's file changes land now."""
        if self._began and not self._ended.is_set():
            self.stop("it was interrupted")
            self.wait()
        self._cell.close()

    def _open_doors(self, handler: Handler) -> dict[str, str]:
        """Returns the environment variables that lead the agent to them."""
        mode, cell, virtual = self._mode, self._cell, self._mode.virtual_time
        on_real_clock = with_short_stalls(handler, mode.real_stall) if virtual else handler
        environment = dict(cell.variables)
        cell.open_door(on_real_clock)
        self._doors.callback(cell.close_door)
        if self._open_proxies:
            proxies = self._open_proxies(on_real_clock, cell)
            self._doors.callback(proxies.close)
            environment.update(proxies.variables)
            handler, on_real_clock = proxies.inside(handler), proxies.inside(on_real_clock)
        self._link = LinkServer(
            lambda virtual_time: handler if virtual_time else on_real_clock,
            self._notices,
            cell.listener(),
        )
        self._doors.callback(self._link.close)
        environment[variables.LINK] = self._link.address
        if virtual:
            environment[variables.PATIENCE] = str(mode.real_stall)
            environment[variables.CLOCK_AHEAD] = str(mode.clock_ahead)
        hooks = ["doors", *["virtual"] * virtual, *["profile"] * mode.profile, *cell.hooks]
        environment[variables.HOOKS] = " ".join(hooks)
        return environment

    def _open_stdio(self, handed_over: ExitStack) -> list[int | None]:
        mode = self._mode
        if not mode.capture:
            return [None, None, None]
        if mode.isolated:
            source = self._agent.stdin if mode.stdin is None else mode.stdin
            self._feed = Feed(source, lambda: self.stop(TOO_MUCH))
            handed_over.callback(os.close, self._feed.read_end)
        for descriptor in (1, 2):
            capture = Capture(descriptor if mode.echo else None, self._on_flood)
            handed_over.callback(os.close, capture.write_end)
            self._captures.append(capture)
        return [
            self._feed.read_end if self._feed else None,
            *(capture.write_end for capture in self._captures),
        ]

    def _on_flood(self) -> None:
        # Output that is shown is the user's to judge: a real run is not cut short for it.
        if self._mode.isolated:
            self.stop("flooded")

    def _await_exit(self, process: processes.Process, forked: bool) -> None:
        exit_code = process.wait()
        self._live_pid = None
        if self._forwarder:
            self._forwarder.pid = None
        real_seconds, stopped = time.monotonic() - self._started, self._stopped
        changes: list[tuple[str, str]] = []
        try:
            processes.kill_group(process.pid)
            self._doors.close()
            changes += self._cell.changes().items()
        finally:
            stdout, stderr = [capture.text() for capture in self._captures] or ("", "")
            notices, profile = self._notices, self._notices.profile
            if profile is not None:
                profile["alone"] = notices.main_pids == [getattr(process, "own_pid", process.pid)]
                profile["called_on_import"] = notices.called_on_import
            self._ending = Ending(
                exit_code=exit_code,
                stdout=stdout,
                stderr=stderr,
                seconds=real_seconds + notices.skipped,
                real_seconds=real_seconds,
                crash=None if stopped else self._crash(exit_code, stderr),
                marked=notices.marked,
                effects=tuple(notices.effects),
                contained=tuple(notices.contained),
                changes=tuple(sorted(each for each in changes if each[0] not in notices.logs)),
                remarks=tuple(notices.remarks),
                stopped=stopped,
                python_seen=notices.python_seen,
                forked=forked,
                interrupted=self._forwarder.last if self._forwarder else None,
                profile=profile,
                stdin=self._feed.finish() if self._feed else b"",
            )
            self._untrack()
            self._ended.set()

    def _crash(self, exit_code: int, stderr: str) -> Crash | None:
        if exit_code == 0:
            return None
        from agentic_chaos.process import crashes

        reported = self._notices.crash or crashes.fatal_signal(exit_code)
        if reported or self._notices.python_seen:
            return reported
        return crashes.crash_in(stderr, exit_code)
