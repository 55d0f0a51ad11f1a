"""Starts one program in each run: as a fork of a warm process where it can, or else afresh."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from agentic_chaos.in_agent import variables
from agentic_chaos.process.agent import Mode
from agentic_chaos.process.cell import Cell, Program, Stdio
from agentic_chaos.process.checkpoints import CheckpointLost
from agentic_chaos.process.ending import Ending
from agentic_chaos.process.forks import Forks, Unforkable, forkable_profile
from agentic_chaos.process.interpreters import is_node
from agentic_chaos.process.node import defer_certificates
from agentic_chaos.process.processes import Process, Reaper
from agentic_chaos.support.redact import Redactor

Environment = Callable[[bool], dict[str, str]]
"""Gives the variables that every program gets. It is told whether the output is captured."""


class Starter:
    """`service` is the program's place among the services, or None for the command itself."""

    def __init__(
        self,
        command: Sequence[str],
        cwd: str,
        environment: Environment,
        reaper: Reaper,
        redactor: Redactor,
        service: int | None = None,
    ) -> None:
        self.service = service
        self._command = command
        self._cwd = cwd
        self._environment = environment
        self._reaper = reaper
        self._redactor = redactor
        self._has_fallen_behind = False
        self._own = {} if service is None else {variables.SERVICE: str(service)}
        self._forks: Forks | None = None

    def follow(self, imports: dict[str, Any], cell: Callable[[], Cell]) -> None:
        """Have a warm process do as a run that is still going has done so far."""
        if self._has_fallen_behind:
            return
        try:
            self._forks = self._forks or self._new_forks(cell(), after_collection=False)
            self._forks.follow(imports)
        except OSError:
            self._has_fallen_behind = True
            self.close()

    def catch_up(self, profile: dict[str, Any], patience: float) -> None:
        """End what `follow` began. If that fails, `warm` begins again, and says why."""
        try:
            if self._forks:
                self._forks.warm_up(profile, patience)
        except Unforkable:
            self.close()

    def warm(self, clean: Ending, cell: Callable[[], Cell], after_collection: bool) -> str | None:
        """Get forks ready from a profiled run. Returns why not, if it must start afresh."""
        try:
            profile = forkable_profile(clean, after_collection)
            if self._forks is None:
                self._forks = self._new_forks(cell(), after_collection)
                self._forks.warm_up(profile, patience=60 + 10 * clean.real_seconds)
        except Unforkable as reason:
            self.close()
            return str(reason)
        return None

    @property
    def saved_by_forking(self) -> float:
        return self._forks.cpu_seconds if self._forks else 0.0

    def start(
        self, mode: Mode, cell: Cell, added: dict[str, str], stdio: Stdio, own_group: bool
    ) -> tuple[Process, bool]:
        """The new process, and whether it is a fork. It ends when we do, until `release`."""
        fork, server = None, mode.start_at.forks if mode.start_at else self._forks
        if server and mode.fork and mode.isolated:
            with suppress(OSError):
                fields = {"variables": added, "cwd": self._cwd, "link": added[variables.LINK]}
                outlet = [mode.checkpointer.outlet.fileno()] if mode.checkpointer else []
                fork = cell.fork(server, fields, [*stdio, *outlet])
        if mode.start_at and not fork:
            raise CheckpointLost
        process = fork or self._spawn(mode, cell, added, stdio, own_group)
        self._reaper.watch(process.pid)
        return process, fork is not None

    def release(self, process: Process) -> None:
        self._reaper.release(process.pid)

    def close(self) -> None:
        forks, self._forks = self._forks, None
        if forks:
            forks.close()

    def _new_forks(self, cell: Cell, after_collection: bool) -> Forks:
        program = partial(self._program, True)
        return Forks(cell, program, self._reaper, self._redactor, after_collection)

    def _spawn(
        self, mode: Mode, cell: Cell, added: dict[str, str], stdio: Stdio, own_group: bool
    ) -> Process:
        program = self._program(stdio[1] is not None, added)
        if mode.hasty and is_node(self._command[0]):
            defer_certificates(program.environment)
        return cell.spawn(program, stdio, own_group)

    def _program(self, captured: bool, added: dict[str, str]) -> Program:
        return Program(self._command, self._cwd, self._environment(captured) | self._own | added)
