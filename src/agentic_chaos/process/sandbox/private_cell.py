"""One run at the private level."""

import os
import signal
import socket
import time
from contextlib import AbstractContextManager, suppress
from copy import copy
from functools import partial

from agentic_chaos.process.cell import Program, Stdio
from agentic_chaos.process.processes import Process, family_of
from agentic_chaos.process.sandbox import layers
from agentic_chaos.process.sandbox.confined import KeptCell
from agentic_chaos.process.sandbox.keeper import Keeper
from agentic_chaos.process.sandbox.namespaces import Namespaces
from agentic_chaos.process.sandbox.network import Diversion
from agentic_chaos.process.sandbox.rules import Rules
from agentic_chaos.protocols.steps import Handler

_DYING_SECONDS = 5.0


class PrivateCell(KeptCell):
    """Until `watch`, nothing leads out of it, and nothing reports on it."""

    _diversion: Diversion | None = None

    def __init__(
        self, keeper: Keeper, namespaces: AbstractContextManager[Namespaces], trust: dict[str, str]
    ) -> None:
        super().__init__()
        self.variables, self.hooks = trust, ["logs"]
        self._keeper = keeper
        self._own = self._resources.enter_context(namespaces)
        self._namespaces = self._own.descriptors
        self.own_network = self._own.names is not None

    def watch(self, rules: Rules, diversion: Diversion) -> None:
        self._diversion = diversion
        self._resources.callback(diversion.close)
        self._supervise(self._keeper, rules)
        self._resources.callback(self._kill_the_rest)
        if names := self._own.names:
            self._supervisor.read(names.fileno(), partial(diversion.answer_query, names))

    def cut_off(self) -> "PrivateCell":
        """In place of `watch`. Its forks are watched, so it gets the same hooks."""
        self.hooks.append("dial")
        if self._own.names:
            self._own.names.close()
        return self

    def listener(self) -> socket.socket:
        return self._reachable(self._own.listeners.pop()) if self._own.names else super().listener()

    def open_door(self, handler: Handler) -> None:
        super().open_door(handler)
        if self._diversion:
            self._diversion.handler = handler

    def close_door(self) -> None:
        if self._diversion:
            self._diversion.stop()

    def spawn_check(self, program: Program, stdio: Stdio) -> Process:
        assert self._rules is not None
        lenient = copy(self)  # The agent's own processes keep their rules.
        lenient._rules = copy(self._rules)
        lenient._rules.checking = True
        return lenient.spawn(program, stdio, own_group=True)

    def layers(self) -> tuple[str, str]:
        return self._own.upper, self._own.earlier

    def changes(self) -> dict[str, str]:
        return dict(layers.digests(self._own.upper))

    def _kill_the_rest(self) -> None:
        """Daemons leave their process group, but not their namespace."""
        mounts, deadline = os.fstat(self._namespaces[0]), time.monotonic() + _DYING_SECONDS
        while self._supervisor.has_processes() and time.monotonic() < deadline:
            for pid in family_of(self._keeper.pid):
                with suppress(OSError):
                    if os.path.samestat(os.stat(f"/proc/{pid}/ns/mnt"), mounts):
                        os.kill(pid, signal.SIGKILL)
            time.sleep(0.002)
