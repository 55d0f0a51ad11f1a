"""The services of one run. They start in the order given, and end in reverse."""

import os
import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

from agentic_chaos.process import observing
from agentic_chaos.process.agent import Mode
from agentic_chaos.process.cell import Cell, Stdio
from agentic_chaos.process.ending import Ending
from agentic_chaos.process.notices import Notices
from agentic_chaos.process.output import Capture
from agentic_chaos.process.sandbox.listeners import listeners_at
from agentic_chaos.process.service import START_SECONDS, Habits, Service
from agentic_chaos.process.starter import Starter

# Servers look for a signal on a timer, and then pause for their clients' sake.
_SHUTDOWN_PAUSE_SECONDS = 0.5
_LINGER_STEP_SECONDS = 5.0
_REAL_LINGER_SECONDS = 10.0
_LINES_SHOWN = 12


class Served(NamedTuple):
    """One `--serve`, across all the runs of a command."""

    text: str
    starter: Starter
    habits: Habits


class Services:
    def __init__(self, served: Sequence[Served], mode: Mode, cell: Cell, notices: Notices) -> None:
        self.obstacle: str | None = None
        """What went wrong that is no doing of the agent's."""
        self._served = served
        self._mode = mode
        self._cell = cell
        self._notices = notices
        self._started: dict[int, Service] = {}
        self._dead: Service | None = None
        self._are_ready = False
        self._on_death: Callable[[], None] = lambda: None
        notices.inside.has_services = True

    def start(
        self, variables: dict[str, str], given_up: Callable[[], bool], on_death: Callable[[], None]
    ) -> bool:
        """Starts those that have not started, or were killed. Says whether all are ready."""
        self._on_death, self._are_ready = on_death, False
        for number, served in enumerate(self._served):
            if old := self._started.get(number):
                if not old.asked_to_end:
                    continue
                old.await_exit()
                self._notices.inside.forget(served.habits.addresses or ())
            service = self._start(number, variables)
            if not service.await_ready(self._notices.inside, self._is_calling, given_up):
                if not (given_up() or service.asked_to_end):
                    self.obstacle = self._why_not(served, service)
                return False
        self._are_ready = self._dead is None
        return self._are_ready

    @property
    def has_failed(self) -> bool:
        return bool(self._dead or self.obstacle)

    def caller(self, command: int | None) -> Service | None:
        """The service that made the call which this thread is handling. `command` is a pid."""
        notices, started = self._notices, self._started.copy()
        if hasattr(notices.sender, "service"):
            return started.get(notices.sender.service)
        if command and notices.last_unhooked in observing.family(command):
            return None
        for service in started.values():
            if notices.last_unhooked in observing.family(service.process.pid):
                return service
        return started[max(started)]  # A proxy cannot tell. What an agent needs starts before it.

    def await_rest(self, seconds: float) -> None:
        for _, service in self._pairs():
            observing.await_rest(service.process.pid, seconds)

    def settle(self) -> None:
        """Once the client has ended: let them finish what it left them doing."""
        for _, service in reversed(self._pairs()):
            service.settle(self._is_calling)

    def linger(self, is_done: Callable[[], bool], seconds: float) -> None:
        """Let up to `seconds` pass on the run's clock, until `is_done`."""
        now, hurried = self._notices.now, 0.0
        end, real_end = now() + seconds, time.monotonic() + _REAL_LINGER_SECONDS
        while not is_done() and now() < end and time.monotonic() < real_end:
            if now() >= hurried:
                hurried = now() + _LINGER_STEP_SECONDS
                self._notices.clock.hurry(2 * _LINGER_STEP_SECONDS)
            time.sleep(observing.GLANCE_SECONDS)
        self.settle()

    def shut_down(self) -> None:
        def hurry() -> None:
            self._notices.clock.hurry(_SHUTDOWN_PAUSE_SECONDS)

        for served, service in reversed(self._pairs()):
            if not service.shut_down(hurry):
                self.obstacle = self.obstacle or f"the service `{served.text}` did not shut down"

    def kill(self) -> None:
        for _, service in self._pairs():
            service.kill()

    def pids(self) -> list[int]:
        return [each.process.pid for _, each in self._pairs() if each.exit_code is None]

    def added_to(self, client: Ending) -> Ending:
        """A service that died is the run's ending, whatever its client made of that."""
        endings = tuple(map(self._ending_of, range(len(self._started))))
        forked = client.forked or any(each.forked for each in endings)
        whole = client._replace(services=endings, forked=forked)
        if self._dead is None:
            silent = [self._remark(pair) for pair in self._pairs() if not pair[1].addresses]
            was_used = self._notices.inside.reached or self._notices.services_called
            return whole._replace(
                remarks=(*client.remarks, *map(self._remark, self._pairs())),
                never_listened=silent[0] if silent and client.exit_code and not was_used else "",
            )
        number = list(self._started.values()).index(self._dead)
        ending, text = endings[number], self._served[number].text
        when = "while its client ran" if self._are_ready else "before its client started"
        died = f"The service `{text}` exited {ending.exit_code} {when}."
        if ending.exit_code == 0:
            died += " A service must stay in the foreground."
        return whole._replace(
            exit_code=ending.exit_code or 1,
            stderr=client.stderr + ending.stderr,
            crash=None if client.stopped else ending.crash,
            remarks=(*client.remarks, died),
            service_failure=died,
        )

    def unreached(self) -> str | None:
        """A client that finds another server on the port would be tested without its service."""
        listening = (served for served, service in self._pairs() if service.addresses)
        if not self._mode.sandbox or self._notices.inside.reached or self._dead:
            return None
        if (served := next(listening, None)) is None or self._notices.services_called:
            return None
        return f"nothing connected to a port of `{served.text}`, which another program may have"

    def _start(self, number: int, variables: dict[str, str]) -> Service:
        mode, (_, starter, habits) = self._mode, self._served[number]
        output = Capture(None if mode.isolated else 2, lambda: None)
        with open(os.devnull) as nothing, open(output.write_end, "wb") as pipe:
            stdio: Stdio = [nothing.fileno(), pipe.fileno(), pipe.fileno()]
            process, forked = starter.start(mode, self._cell, variables, stdio, True)

        def on_exit(service: Service) -> None:
            starter.release(process)
            # One that ends well by itself, as when its client tells it to, has not died.
            if not service.asked_to_end and (service.exit_code or not self._are_ready):
                self._dead = self._dead or service
                self._on_death()

        service = self._started[number] = Service(process, forked, output, habits, on_exit)
        return service

    def _why_not(self, served: Served, service: Service) -> str | None:
        if service.exit_code is None:
            return f"the service `{served.text}` did not listen in {START_SECONDS:g} s"
        for address in () if self._cell.own_network else served.habits.addresses or ():
            if not isinstance(address, str) and listeners_at(*address):
                return f"another program has taken port {address[1]}"
        return None

    def _is_calling(self) -> bool:
        return bool(self._notices.open_calls)

    def _pairs(self) -> list[tuple[Served, Service]]:
        return list(zip(self._served, self._started.copy().values(), strict=False))

    def _ending_of(self, number: int) -> Ending:
        service, report = self._started[number], self._notices.reports[number]
        code = service.exit_code
        output = service.output.so_far() if code is None else service.output.text()
        return Ending(
            code or 0,
            stderr=output,
            crash=report.crash_with(code or 0, output) if service is self._dead else None,
            forked=service.forked,
            profile=report.profile_of(service.process),
        )

    def _remark(self, pair: tuple[Served, Service]) -> str:
        served, service = pair
        lines = service.output.so_far().strip().splitlines()[-_LINES_SHOWN:]
        said = "".join(f"\n  {line}" for line in lines)
        ports = sorted({str(at if isinstance(at, str) else at[1]) for at in service.addresses})
        state = f"listened on {', '.join(ports)}" if ports else "never listened"
        return (
            f"The service `{served.text}` {state}, and printed{':' if said else ' nothing.'}{said}"
        )
