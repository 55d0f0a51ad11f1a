"""The command's process in one run. A run that is interrupted and resumed has several."""

import os
import signal
from collections.abc import Callable
from contextlib import ExitStack, suppress

from agentic_chaos.in_agent import variables
from agentic_chaos.in_agent.link.discovery import published
from agentic_chaos.process import processes
from agentic_chaos.process.agent import Mode
from agentic_chaos.process.cell import Cell, Stdio
from agentic_chaos.process.ending import Ending
from agentic_chaos.process.input import TOO_MUCH, Feed, Source
from agentic_chaos.process.output import Capture
from agentic_chaos.process.report import Report
from agentic_chaos.process.signals import has_terminal
from agentic_chaos.process.starter import Starter


def has_own_group(mode: Mode) -> bool:
    return mode.isolated or not has_terminal()


class Life:
    """Starts at once. With None for `stdin` it has our own. `stop` ends the whole run."""

    def __init__(
        self,
        starter: Starter,
        stdin: Source | None,
        mode: Mode,
        cell: Cell,
        environment: dict[str, str],
        stop: Callable[[str], None],
    ) -> None:
        self._starter = starter
        self._link = environment[variables.LINK]
        self._own_group = has_own_group(mode)
        self._captures: list[Capture] = []
        self._feed = None if stdin is None else Feed(stdin, lambda: stop(TOO_MUCH))
        with ExitStack() as handed_over:
            stdio = self._open_stdio(mode, stop, handed_over)
            self._process, self._forked = starter.start(
                mode, cell, environment, stdio, self._own_group
            )
        self.pid: int | None = self._process.pid
        """None once it has ended."""

    def await_exit(self) -> int:
        with published(self._process.pid, self._link):
            exit_code = self._process.wait()
        self.pid = None
        processes.kill_group(self._process.pid)
        self._starter.release(self._process)
        return exit_code

    def ending(self, exit_code: int, report: Report) -> Ending:
        stdout, stderr = [capture.text() for capture in self._captures] or ("", "")
        return Ending(
            exit_code,
            stdout,
            stderr,
            crash=report.crash_with(exit_code, stderr),
            forked=self._forked,
            profile=report.profile_of(self._process),
            stdin=self._feed.finish() if self._feed else b"",
        )

    def kill(self) -> None:
        if pid := self.pid:
            processes.kill_tree(pid)

    def press_ctrl_c(self) -> None:
        if not (pid := self.pid):
            return
        with suppress(OSError):
            if self._own_group:
                os.killpg(pid, signal.SIGINT)
            else:  # Its group is ours too.
                for member in processes.family_of(pid):
                    os.kill(member, signal.SIGINT)

    def _open_stdio(self, mode: Mode, stop: Callable[[str], None], handed_over: ExitStack) -> Stdio:
        def on_flood() -> None:
            # Output that is shown is the user's to judge: a real run is not cut short for it.
            if mode.isolated:
                stop("flooded")

        if self._feed:
            handed_over.callback(os.close, self._feed.read_end)
        for descriptor in (1, 2) if mode.capture else ():
            self._captures.append(capture := Capture(descriptor if mode.echo else None, on_flood))
            handed_over.callback(os.close, capture.write_end)
        outputs: Stdio = [capture.write_end for capture in self._captures] or (None, None)
        return [self._feed.read_end if self._feed else None, *outputs]
