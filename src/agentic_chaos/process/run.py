"""One run of the agent, from its start to its ending."""

import os
import threading
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Literal, NamedTuple

from agentic_chaos.in_agent import variables
from agentic_chaos.process import observing, processes
from agentic_chaos.process.agent import Mode
from agentic_chaos.process.cell import Cell, Program
from agentic_chaos.process.doors import Doors
from agentic_chaos.process.ending import Ending
from agentic_chaos.process.input import Feed, Source
from agentic_chaos.process.life import Life, has_own_group
from agentic_chaos.process.notices import Notices
from agentic_chaos.process.output import Capture
from agentic_chaos.process.signals import SignalForwarder
from agentic_chaos.process.starter import Starter
from agentic_chaos.protocols.steps import Handler

if TYPE_CHECKING:
    from agentic_chaos.process.services import Services


_REACTION_SECONDS = 1.0
_HANGING_UP_SECONDS = 5.0
_RESTART_SECONDS = 1.0
_LEASE_SECONDS = 3600.0


class Programs(NamedTuple):
    command: Starter
    resume: Starter | None
    stdin: Source
    services: "Services | None"


class Run:
    """Made by `Launcher.prepare`. Its services start, its command runs, and its services end.

    `track` sees that it ends when we do, and returns what to call once it has ended by itself.
    """

    def __init__(
        self,
        programs: Programs,
        mode: Mode,
        notices: Notices,
        cell: Cell,
        doors: Doors,
        track: Callable[["Run"], Callable[[], None]],
    ) -> None:
        self._programs = programs
        self._services = programs.services
        self._mode = mode
        self._notices = notices
        self._cell = cell
        self._doors = doors
        self._track = track
        self._environment: dict[str, str] = {}
        self._life: Life | None = None
        self._own = Ending(1)
        """The command's ending, over all of its lives so far."""
        self._interrupting = threading.Lock()
        self._resumes: Callable[[int], bytes | None] | None = None
        self._retyped: bytes | None = None
        self._is_over = False
        self._downtime = 0.0
        self._forwarder: SignalForwarder | None = None
        self._started = time.monotonic()
        self._began = False
        self._stopped: str | None = None
        self._ending = Ending(1)
        self._error: BaseException | None = None
        self._answered, self._finishing, self._ended = (threading.Event() for _ in range(3))
        notices.now, notices.roots = self.now, self._roots

    def now(self) -> float:
        """Seconds since the start on the trial's clock, which includes skipped time."""
        return time.monotonic() - self._started + self._notices.skipped

    def cpu_seconds(self) -> float:
        """The processor time used so far by a run that is still going."""
        return sum(map(processes.cpu_seconds, self._roots()))

    def start(self, handler: Handler) -> None:
        try:
            if self._services or self._programs.resume:
                handler = self._notices.counting(handler)
            self._environment = self._doors.open(handler)
            if checkpoint := self._mode.start_at:
                self._doors.hear_again(checkpoint.said)
                self._own = Ending(1, checkpoint.stdout, checkpoint.stderr)
            self._started = time.monotonic() - (checkpoint.seconds if checkpoint else 0)
            # With services it starts later, and `wait` raises whatever keeps it from starting.
            life = None if self._services else self._begin_life(resumed=False)
        except BaseException:
            self._doors.close()
            raise
        self._began = True
        if not self._mode.isolated:
            self._forwarder = SignalForwarder(life.pid if life else None, has_own_group(self._mode))
        threading.Thread(target=self._live, args=(life, self._track(self)), daemon=True).start()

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

    def interrupt(
        self, how: Literal["cancel", "kill"], resumes: Callable[[int], bytes | None]
    ) -> None:
        """Call it on the thread of the call that is hit. It returns once the agent has reacted.

        `resumes` is later given the command's exit code, and gives the next life's input, if any.
        """
        with self._interrupting:
            life, services = self._life, self._services
            if self._is_over or (how == "cancel" and not (life and life.pid)):
                if how == "kill":
                    self.stop("it was shutting down by the time of the kill")
                return
            self._resumes = resumes
            if how == "kill":
                caller = services.caller(life.pid if life else None) if services else None
                self._kill_command()
                if caller:
                    caller.kill()
            elif life and (pid := life.pid):
                life.press_ctrl_c()
                observing.await_rest(pid, _REACTION_SECONDS)
                if services:
                    services.await_rest(_REACTION_SECONDS)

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

    def linger(self, is_done: Callable[[], bool], seconds: float) -> None:
        if self._services:
            self._services.linger(lambda: is_done() or self._stopped is not None, seconds)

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

    def _live(self, life: Life | None, untrack: Callable[[], None]) -> None:
        services, changes = self._services, {}
        try:
            try:
                ran = self._see_through(life, resumed=False)
                while self._is_to_resume():
                    ran = self._see_through(None, resumed=True)
                    if self._failed_to_start():
                        self._begin_again(_LEASE_SECONDS)
                        ran = self._see_through(None, resumed=True)
                if services and ran and self._stopped is None:
                    self._ending = self._whole({})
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
            self._ending = self._whole(changes)
            untrack()
            self._ended.set()
            self._answered.set()

    def _see_through(self, life: Life | None, resumed: bool) -> bool:
        """One life, from its services' start. False if the command never got to run."""
        services, before = self._services, self._own
        if life is None:
            if services and not services.start(
                self._environment, self._has_given_up, self._kill_command
            ):
                self._own = before._replace(exit_code=1, crash=None)
                return False
            life = self._begin_life(resumed)
        exit_code = life.await_exit()
        if self._forwarder:
            self._forwarder.pid = None
        real_seconds = time.monotonic() - self._started
        own = life.ending(exit_code, self._notices.reports[None])
        self._own = own._replace(
            stdout=before.stdout + own.stdout,
            stderr=before.stderr + own.stderr,
            seconds=real_seconds + self._notices.skipped,
            real_seconds=real_seconds,
            stdin=before.stdin + own.stdin,
        )
        if services and self._stopped is None:
            services.settle()
        return True

    def _begin_life(self, resumed: bool) -> Life:
        programs, mode = self._programs, self._mode
        starter, stdin = programs.command, programs.stdin if mode.isolated else None
        if resumed and programs.resume:
            starter, stdin = programs.resume, self._retyped
        with self._interrupting:  # Its first call may be hit before we know its pid.
            self._life = life = Life(starter, stdin, mode, self._cell, self._environment, self.stop)
        if self._forwarder:
            self._forwarder.pid = life.pid
        if self._stopped is not None:
            life.kill()
        return life

    def _is_to_resume(self) -> bool:
        with self._interrupting:
            resumes, self._resumes = self._resumes, None
            died = self._services and self._services.has_failed
            self._is_over = bool(died or self._has_given_up() or not self._programs.resume)
            self._is_over |= resumes is None
        if self._is_over or resumes is None:
            return False
        deadline = time.monotonic() + _HANGING_UP_SECONDS
        while self._notices.open_calls and time.monotonic() < deadline:
            time.sleep(0.001)
        self._retyped = resumes(self._own.exit_code)
        self._is_over = self._retyped is None
        if not self._is_over:
            self._begin_again()
        return not self._is_over

    def _failed_to_start(self) -> bool:
        """It may have met a lock that expires. Only virtual time can afford to find out."""
        report, mode = self._notices.reports[None], self._mode
        stayed_idle = report.hooked and not (report.called or self._services)
        failed = self._own.exit_code and self._stopped is None and self._resumes is None
        return bool(mode.virtual_time and stayed_idle and failed)

    def _begin_again(self, later: float = 0.0) -> None:
        """A restart takes time, so a key that is made from the clock does not outlive it."""
        notices, mode = self._notices, self._mode
        self._downtime += _RESTART_SECONDS
        if mode.virtual_time and any(each.hooked for each in notices.reports.copy().values()):
            notices.skipped_by(os.getpid(), self._downtime)
            # Beside services, it learns what was skipped from the clock that they share.
            ahead = mode.clock_ahead + (self._downtime if self._services else notices.skipped)
            self._environment = self._environment | {
                variables.CLOCK_AHEAD: str(ahead + later),
                variables.HOOKS: f"{self._environment[variables.HOOKS]} resumed",
            }
        else:
            time.sleep(_RESTART_SECONDS)
        notices.begin_life()

    def _whole(self, changes: dict[str, str]) -> Ending:
        """The command's own ending, with what the rest of the run has shown."""
        own, notices, services, stopped = self._own, self._notices, self._services, self._stopped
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
            untested_interpreter=notices.untested_interpreter,
            hooked=any(each.hooked for each in notices.reports.copy().values()),
            opaque_tests=notices.opaque_tests,
            sources=tuple(notices.sources.copy().items()),
            ran=tuple(notices.ran),
            interrupted=self._forwarder.last if self._forwarder else None,
            error_answers=tuple(notices.error_answers),
            escaped=tuple(notices.escaped),
            tests=tuple(notices.tests),
            skipped_tests=frozenset(notices.skipped_tests),
        )
        return services.added_to(ending) if services else ending

    def _roots(self) -> list[int]:
        own = self._life.pid if self._life else None
        return [*filter(None, [own]), *(self._services.pids() if self._services else ())]

    def _has_given_up(self) -> bool:
        return self._stopped is not None or bool(self._forwarder and self._forwarder.last)

    def _kill_command(self) -> None:
        if life := self._life:
            life.kill()
