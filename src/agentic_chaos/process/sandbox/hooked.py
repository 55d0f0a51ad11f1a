"""The levels at which only our hooks in Python and Node tell us what a run does."""

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

from agentic_chaos.in_agent.places import Places
from agentic_chaos.process.agent import Agent, Mode
from agentic_chaos.process.cell import Cell
from agentic_chaos.process.interpreters import is_hooked
from agentic_chaos.process.notices import Notices

Level = Literal["private", "confined", "none"]


class ScratchCell(Cell):
    """A trial that may write nowhere else gets a temp folder of its own."""

    def __init__(self, mode: Mode) -> None:
        super().__init__()
        self.scratch: str | None = None
        if mode.refuses:
            folder = TemporaryDirectory(prefix="agentic-chaos-", ignore_cleanup_errors=True)
            self.scratch = os.path.realpath(self._resources.enter_context(folder))
            self.variables = dict.fromkeys(("TMPDIR", "TEMP", "TMP"), self.scratch)
        self.hooks = ["mute" if mode.refuses else "logs"]


class Sandbox:
    """The level `none`, and what every level offers."""

    level: Level = "none"
    sees_programs = False
    """Whether it sees what any program does, and not only what our hooks see."""

    def __init__(self) -> None:
        self.advice = ""
        """How to get the private level on this machine."""
        self._resources = ExitStack()

    def cell(self, mode: Mode, notices: Notices, listeners: int) -> Cell:
        """The run will ask it for that many `listeners`."""
        return hooked(ScratchCell(mode), mode, notices)

    def warm_cell(self) -> Cell:
        """For the process that runs are forked from."""
        return Cell()

    def unseen_in(self, agent: Agent) -> list[str]:
        """The programs that the command and its services start, if this level is blind to them."""
        commands = () if self.sees_programs else agent.all_commands()
        others = (words[0] for words in commands if not is_hooked(words[0], agent.cwd))
        return [f"program {os.path.basename(each)}, which is not Python or Node" for each in others]

    def keep_earlier_files(self, recordings: Sequence[Path]) -> str | None:
        """After the clean run: the name of the files as they were, if it changed any."""
        return None

    def start_from(self, earlier_files: str) -> bool:
        """Have trials see those files. False if they are not to be had."""
        return False

    def close(self) -> None:
        self._resources.close()

    @contextmanager
    def _closed_on_failure(self) -> Iterator[None]:
        try:
            yield
        except BaseException:
            self.close()
            raise

    def __str__(self) -> str:
        return f"Sandbox: {self.level}. {self.advice}".strip()


def hooked(cell: ScratchCell, mode: Mode, notices: Notices) -> Cell:
    if mode.refuses or not mode.is_trial:
        notices.places = Places(cell.scratch)
        cell.hooks.append("block" if mode.refuses else "watch")
    return cell
