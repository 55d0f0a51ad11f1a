"""Where one run's processes live. This plain kind keeps them from nothing."""

import signal
import socket
import subprocess
from collections.abc import Sequence
from contextlib import AbstractContextManager, ExitStack
from typing import Any, NamedTuple

from agentic_chaos.process.fork_client import Fork, ForkClient
from agentic_chaos.process.processes import POSIX, Process
from agentic_chaos.protocols.steps import Handler
from agentic_chaos.support.errors import UsageError
from agentic_chaos.support.serving import listen

Stdio = Sequence[int | None]


class Program(NamedTuple):
    command: Sequence[str]
    cwd: str
    environment: dict[str, str]


class Cell:
    own_network = False
    """Whether its ports are its own, and not the machine's."""

    def __init__(self) -> None:
        self.variables: dict[str, str] = {}
        """For the run's environment."""
        self.hooks: list[str] = []
        """What each of its Python processes must install."""
        self._resources = ExitStack()

    def listener(self) -> socket.socket:
        """A socket of ours on the loopback interface, which the run can reach."""
        return listen("127.0.0.1", 0)

    def open_door(self, handler: Handler) -> None:
        """Where the cell sees calls that no hook does, they go to `handler`."""

    def close_door(self) -> None:
        """Returns once every such call has ended."""

    def spawn(
        self, program: Program, stdio: Stdio, own_group: bool, inherited: int | None = None
    ) -> Process:
        """The process gets `inherited`, under the number that `number_of` gives."""
        ignored = POSIX and signal.getsignal(signal.SIGINT) == signal.SIG_IGN
        try:
            return subprocess.Popen(
                program.command,
                cwd=program.cwd,
                env=program.environment,
                stdin=stdio[0],
                stdout=stdio[1],
                stderr=stdio[2],
                start_new_session=own_group,
                preexec_fn=_heed_ctrl_c if own_group and ignored else None,
                pass_fds=() if inherited is None else [inherited],
            )
        except OSError as error:
            raise UsageError(f"Cannot run '{program.command[0]}': {error.strerror}.") from None

    def number_of(self, inherited: int) -> int:
        return inherited

    def fork(self, server: ForkClient, fields: dict[str, Any], stdio: Stdio) -> Fork:
        return server.fork(fields, [each for each in stdio if each is not None])

    def spawn_check(self, program: Program, stdio: Stdio) -> Process:
        """A program that sees the run's files and servers, and may go anywhere."""
        return Cell.spawn(self, program, stdio, own_group=True)

    def changes(self) -> dict[str, str]:
        """The files that the run has changed in private, each with a digest of what it holds."""
        return {}

    def layers(self) -> tuple[str, str] | None:
        """Where we can read its private changes, and the earlier files that lie beneath them."""
        return None

    def hold(self, resource: AbstractContextManager[object]) -> None:
        """Until it closes."""
        self._resources.enter_context(resource)

    def close(self) -> None:
        self._resources.close()


def _heed_ctrl_c() -> None:
    """A shell starts a background job with it ignored, and `cancel` would then do nothing."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)
