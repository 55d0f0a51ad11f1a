"""The launcher's side of the warm process."""

import os
import socket
from collections.abc import Callable
from contextlib import ExitStack, closing
from typing import Any

from agentic_chaos.in_agent import variables
from agentic_chaos.in_agent.link import frames
from agentic_chaos.process.cell import Cell, Program
from agentic_chaos.process.ending import Ending
from agentic_chaos.process.fork_client import ForkClient
from agentic_chaos.process.link_server import LinkServer
from agentic_chaos.process.notices import Notices
from agentic_chaos.process.output import Capture
from agentic_chaos.process.processes import Reaper, cpu_seconds, kill_tree
from agentic_chaos.support.redact import Redactor
from agentic_chaos.support.text import excerpt

_MONKEY_PATCHERS = ("gevent.monkey", "eventlet")


class Unforkable(Exception):
    """Raised when runs must start afresh. The message says why."""


class _PassThrough:
    """Handles the warm process's own requests. The clean run has shown that none of them count."""

    def open(self, request: object) -> None:
        return None

    def report_bug(self, description: str) -> None:
        """Ignored: the warm process exits on a bug, and a fresh run then meets and reports it."""

    def report_uncovered(self, description: str) -> None:
        """Ignored: the clean run has reported the same traffic."""


class Forks(ForkClient):
    """The warm process lives in `cell`. `program` gives its command, with these variables."""

    def __init__(
        self,
        cell: Cell,
        program: Callable[[dict[str, str]], Program],
        reaper: Reaper,
        redactor: Redactor,
        after_collection: bool,
    ) -> None:
        self._redactor = redactor
        self._cell = cell
        self._collects = after_collection
        self.cpu_seconds = 0.0
        """What it took to warm up."""
        with ExitStack() as resources:
            resources.callback(cell.close)
            link = LinkServer(lambda _: _PassThrough(), Notices(redactor), cell.listener())
            resources.enter_context(closing(link))
            control, theirs = socket.socketpair()
            super().__init__(resources.enter_context(control))
            # Python notes at start-up what kind of file its output is, so it is a pipe here too.
            self._output = Capture(None, lambda: None)
            with theirs, open(self._output.write_end, "wb") as pipe, open(os.devnull) as nothing:
                added = cell.variables | {
                    variables.LINK: link.address,
                    variables.HOOKS: "doors virtual",
                    variables.FORK_SERVER: str(cell.number_of(theirs.fileno())),
                }
                if after_collection:
                    added |= {variables.HOOKS: "doors virtual tests", variables.TEST: ""}
                stdio = [nothing.fileno(), pipe.fileno(), pipe.fileno()]
                server = cell.spawn(program(added), stdio, True, theirs.fileno())
            reaper.watch(server.pid)
            resources.callback(server.wait)
            resources.callback(reaper.release, server.pid)
            resources.callback(kill_tree, server.pid)
            self._pid = server.pid
            self._resources = resources.pop_all()

    def follow(self, imports: dict[str, Any]) -> None:
        """Raises OSError if it is too far behind, since the run must not wait for it."""
        self._control.settimeout(0)
        frames.send(self._control, imports)

    def close(self) -> None:
        self._resources.close()

    def warm_up(self, profile: dict[str, Any], patience: float) -> None:
        self._control.settimeout(patience)
        try:
            frames.send(self._control, profile)
            obstacle = frames.receive(self._control)
        except TimeoutError:
            obstacle = "the agent's libraries took too long to import ahead of it"
        except OSError:
            last_line = self._redactor.text(self._output.text().strip()).rpartition("\n")[2]
            obstacle = f"the warm process ended early: {excerpt(last_line) or 'it said nothing'}"
        if obstacle:
            raise Unforkable(obstacle)
        if self._collects and (path := min(self._cell.changes(), default=None)):
            raise Unforkable(f"{path} is written while pytest collects its tests")
        self.cpu_seconds = cpu_seconds(self._pid)


def forkable_profile(clean: Ending, after_collection: bool) -> dict[str, Any]:
    profile = clean.profile
    if profile is None:
        raise Unforkable("no Python process under the command reported its imports")
    if not profile["alone"]:
        raise Unforkable("the command is not a single Python process")
    if not (profile["is_script"] or profile["entry"] in ("-c", "-m")):
        raise Unforkable("the program is not a script, a module or a -c string")
    if profile["called_on_import"]:
        raise Unforkable("an installed package makes calls as it is imported")
    if patcher := next((name for name in _MONKEY_PATCHERS if name in clean.modules), None):
        raise Unforkable(f"{patcher} must be set up before other imports")
    if after_collection and profile["called_before_tests"] is not False:
        raise Unforkable("calls are made while pytest collects its tests")
    return profile
