"""One run of the agent, from its start to its ending."""

import os
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack
from typing import TYPE_CHECKING

from agentic_chaos.in_agent import variables
from agentic_chaos.in_agent.link.discovery import published
from agentic_chaos.process import processes
from agentic_chaos.process.agent import Mode
from agentic_chaos.process.cell import Cell, Program, Stdio
from agentic_chaos.process.doors import Doors
from agentic_chaos.process.ending import Ending
from agentic_chaos.process.input import TOO_MUCH, Feed, Source
from agentic_chaos.process.notices import Notices
from agentic_chaos.process.output import Capture
from agentic_chaos.process.signals import SignalForwarder, has_terminal
from agentic_chaos.process.starter import Starter
from agentic_chaos.protocols.steps import Handler

if TYPE_CHECKING:
    from agentic_chaos.process.services import Services


class Run:
    """Made by `Launcher.prepare`. Its services start, its command runs, and its services end.

    `track` sees that it ends when we do, and returns what to call once it has ended by itself.
    """

    def __init__(
        self,
        command: Starter,
        stdin: Source,
        services: "Services | None",
        mode: Mode,
        notices: Notices,
        cell: Cell,
        doors: Doors,
        track: Callable[["Run"], Callable[[], None]],
    ) -> None:
        self._command = command
        self._stdin = stdin
        self._services = services
        self._mode = mode
        self._notices = notices
        self._cell = cell
        self._doors = doors
        self._track = track
        self._own_group = mode.isolated or not has_terminal()
        self._captures: list[Capture] = []
        self._feed: Feed | None = None
        self._forwarder: SignalForwarder | None = None
        self._live_pid: int | None = None
        self._started = time.monotonic()
        self._began = False
        self._stopped: str | None = None
        notices.now = self.now
        self._ending = Ending(1)
        self._error: BaseException | None = None
        self._answered, self._finishing, self._ended = (threading.Event() for _ in range(3))

    def now(self) -> float:
        """Seconds since the start on the trial's clock, which includes skipped time."""
        return time.monotonic() - self._started + self._notices.skipped

    def cpu_seconds(self) -> float:
        """The processor time used so far by a run that is still going."""
        own = processes.cpu_seconds(pid) if (pid := self._live_pid) else 0.0
        return own + (self._services.cpu_seconds() if self._services else 0.0)

    def start(self, handler: Handler) -> None:
        try:
            environment = self._doors.open(handler)
            self._started = time.monotonic()
            # With services it starts later, and `wait` raises whatever keeps it from starting.
            started = None if self._services else self._start_command(environment)
        except BaseException:
            self._doors.close()
            raise
        self._began = True
        if not self._mode.isolated:
            self._forwarder = SignalForwarder(self._live_pid, self._own_group)
        untrack = self._track(self)
        arguments = environment, started, untrack
        threading.Thread(target=self._live, args=arguments, daemon=True).start()

    def stop(self, reason: str) -> None:
        """Kill the run. Never blocks, so a handler may call it. The first reason is kept.

        A real run's services still shut down in their own time, since their files will land.
        """
        if self._stopped is None:
            self._stopped = reason
        self._doors.mute()
        self._kill_command()
        if self._services and self._mode.is_trial:
            self._services.kill()
        self.finish()

    def wait(self, timeout: float | None = None) -> Ending | None:
        """The ending, or None if the run is still going after `timeout` real seconds.

        Until `finish`, it is the command's ending, and the services are there to be checked.
        """
        if not (self._ended if self._finishing.is_set() else self._answered).wait(timeout):
            return None
        if self._forwarder:
            self._forwarder.restore()
        error, self._error = self._error, None
        if error:
            raise error
        return self._ending

    def finish(self) -> None:
        """Have the services shut down once the command has ended."""
        self._finishing.set()

    def check(self, command: str, given: bytes, timeout: float) -> tuple[int | None, str]:
        """Run a shell command beside what the run has left. Gives its exit code and its stderr.

        The code is None if it took too long.
        """
        program = Program(processes.in_shell(command), os.getcwd(), dict(os.environ))
        feed, said = Feed(given, lambda: None), Capture(None, lambda: None)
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

    def layers(self) -> tuple[str, str] | None:
        return self._cell.layers()

    def close(self) -> None:
        """Ends the run if it is still going. A real run's file changes land now."""
        try:
            if self._began and not self._ended.is_set():
                self.finish() if self._answered.is_set() else self.stop("it was interrupted")
                self.wait()
        finally:
            self._cell.close()

    def _live(
        self,
        environment: dict[str, str],
        started: tuple[processes.Process, bool] | None,
        untrack: Callable[[], None],
    ) -> None:
        services, own, changes = self._services, Ending(1), {}
        try:
            try:
                if services and services.start(environment, self._has_given_up, self._kill_command):
                    started = self._start_command(environment)
                if started:
                    own = self._await_command(*started, environment[variables.LINK])
                if services and started and self._stopped is None:
                    services.settle()
                    self._ending = self._whole(own, {})
                    self._answered.set()
                    self._finishing.wait()
            finally:
                if self._stopped is not None:
                    self._doors.close()  # A service would wait for calls that get no answer.
                if services:
                    services.shut_down()
                self._doors.close()
            changes = self._cell.changes()
        except BaseException as error:
            self._error = error
        finally:
            self._ending = self._whole(own, changes)
            untrack()
            self._ended.set()
            self._answered.set()

    def _start_command(self, environment: dict[str, str]) -> tuple[processes.Process, bool]:
        with ExitStack() as handed_over:
            stdio = self._open_stdio(handed_over)
            started = self._command.start(
                self._mode, self._cell, environment, stdio, self._own_group
            )
        self._live_pid = started[0].pid
        if self._forwarder:
            self._forwarder.pid = self._live_pid
        if self._stopped is not None:
            self._kill_command()
        return started

    def _await_command(self, process: processes.Process, forked: bool, link: str) -> Ending:
        with published(process.pid, link):
            exit_code = process.wait()
        self._live_pid = None
        if self._forwarder:
            self._forwarder.pid = None
        real_seconds = time.monotonic() - self._started
        processes.kill_group(process.pid)
        self._command.release(process)
        stdout, stderr = [capture.text() for capture in self._captures] or ("", "")
        report = self._notices.reports[None]
        return Ending(
            exit_code,
            stdout,
            stderr,
            seconds=real_seconds + self._notices.skipped,
            real_seconds=real_seconds,
            crash=report.crash_with(exit_code, stderr),
            forked=forked,
            profile=report.profile_of(process),
            stdin=self._feed.finish() if self._feed else b"",
        )

    def _whole(self, own: Ending, changes: dict[str, str]) -> Ending:
        """The command's own ending, with what the rest of the run has shown."""
        notices, services, stopped = self._notices, self._services, self._stopped
        if services:
            stopped = (
                stopped or services.obstacle or (None if own.exit_code else services.unreached())
            )
        ending = own._replace(
            crash=None if stopped else own.crash,
            marked=notices.marked,
            effects=tuple(notices.effects),
            contained=tuple(notices.contained),
            changes=tuple(sorted(each for each in changes.items() if each[0] not in notices.logs)),
            remarks=tuple(notices.remarks),
            stopped=stopped,
            python_seen=any(each.python_seen for each in notices.reports.copy().values()),
            interrupted=self._forwarder.last if self._forwarder else None,
            error_answers=tuple(notices.error_answers),
            escaped=tuple(notices.escaped),
            tests=tuple(notices.tests),
            skipped_tests=frozenset(notices.skipped_tests),
        )
        return services.added_to(ending) if services else ending

    def _has_given_up(self) -> bool:
        return self._stopped is not None or bool(self._forwarder and self._forwarder.last)

    def _kill_command(self) -> None:
        if pid := self._live_pid:
            processes.kill_tree(pid)

    def _open_stdio(self, handed_over: ExitStack) -> Stdio:
        mode = self._mode
        if not mode.capture:
            return [None, None, None]
        if mode.isolated:
            self._feed = Feed(self._stdin, lambda: self.stop(TOO_MUCH))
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
