"""The confined level on Linux: the kernel asks us before each write and each connection."""

import os
import socket
import sys
from collections.abc import Sequence
from contextlib import closing
from typing import Any

from agentic_chaos.in_agent import variables
from agentic_chaos.in_agent.places import Places
from agentic_chaos.in_agent.sandbox.keeper import INHERITED_DESCRIPTOR
from agentic_chaos.process.agent import Mode
from agentic_chaos.process.cell import Cell, Program, Stdio
from agentic_chaos.process.fork_client import Fork, ForkClient, Refused
from agentic_chaos.process.notices import Notices
from agentic_chaos.process.processes import Process
from agentic_chaos.process.sandbox.hooked import Sandbox, ScratchCell
from agentic_chaos.process.sandbox.keeper import Keeper
from agentic_chaos.process.sandbox.rules import Rules
from agentic_chaos.process.sandbox.supervisor import Supervisor
from agentic_chaos.process.sandbox.syscalls import compiled_filter
from agentic_chaos.protocols.steps import Handler
from agentic_chaos.support.errors import UsageError
from agentic_chaos.support.redact import Redactor


class KeptCell(Cell):
    """The keeper starts its programs, inside any `_namespaces` and under any `_rules`."""

    _keeper: Keeper
    _namespaces: Sequence[int] = ()
    _rules: Rules | None = None
    _handler: Handler | None = None

    def listener(self) -> socket.socket:
        return self._reachable(super().listener())

    def open_door(self, handler: Handler) -> None:
        self._handler = handler

    def spawn(
        self, program: Program, stdio: Stdio, own_group: bool, inherited: int | None = None
    ) -> Process:
        fields = program._asdict() | {"link": program.environment.get(variables.LINK)}
        try:
            return self.fork(self._keeper, fields, [*stdio, inherited])
        except Refused as error:
            raise UsageError(str(error)) from None

    def number_of(self, inherited: int) -> int:
        return INHERITED_DESCRIPTOR

    def fork(self, server: ForkClient, fields: dict[str, Any], stdio: Stdio) -> Fork:
        fields = fields | {"namespaces": len(self._namespaces)}
        fields["filter"] = self._rules and compiled_filter()[:2]
        fork = super().fork(server, fields, [*stdio[:3], *self._namespaces, *stdio[3:]])
        if self._rules:
            self._supervisor.answer(fork.descriptors[0], self._rules.decide)
        return fork

    def _supervise(self, keeper: Keeper, rules: Rules) -> None:
        self._keeper, self._rules = keeper, rules
        self._supervisor = Supervisor(self._report_bug)
        self._resources.callback(self._supervisor.close)
        self.hooks.append("dial")

    def _reachable(self, listener: socket.socket) -> socket.socket:
        if self._rules:
            self._rules.our_ports.add(listener.getsockname()[1])
        return listener

    def _report_bug(self, description: str) -> None:
        if self._handler:
            self._handler.report_bug(description)


class _ConfinedCell(ScratchCell, KeptCell):
    def __init__(self, keeper: Keeper, mode: Mode, notices: Notices) -> None:
        super().__init__(mode)
        self._supervise(keeper, Rules(mode, Places(self.scratch), notices, None))


class Confined(Sandbox):
    level = "confined"
    sees_programs = True

    def __init__(self) -> None:
        super().__init__()
        compiled_filter()
        self._keeper = self._resources.enter_context(closing(Keeper(None)))
        notices, path = Notices(Redactor()), "/dev/null/probe"
        with self._closed_on_failure():
            try_writing(self.cell(Mode(sandbox="trial"), notices, 0), path)
            if path not in (effect.target for effect in notices.effects):
                raise OSError("we cannot see into other processes' system calls")

    def cell(self, mode: Mode, notices: Notices, listeners: int) -> Cell:
        return _ConfinedCell(self._keeper, mode, notices)


def try_writing(cell: Cell, path: str) -> bool:
    """Whether a program in `cell` can make this file. Closes the cell."""
    command = [sys.executable, "-I", "-S", "-c", "import sys; open(sys.argv[1], 'x')", path]
    with closing(cell), open(os.devnull, "r+b") as nothing:
        try:
            process = cell.spawn(
                Program(command, "/", {**os.environ}), [nothing.fileno()] * 3, True
            )
        except UsageError as error:
            raise OSError(str(error)) from None
        return process.wait() == 0
