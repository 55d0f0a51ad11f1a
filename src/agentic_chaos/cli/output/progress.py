"""Notes and a progress bar, on stderr."""

import sys
from typing import TYPE_CHECKING

from agentic_chaos.cli.output.terminal import say
from agentic_chaos.trials.observer import Observer
from agentic_chaos.verdict.judge import Symptom

if TYPE_CHECKING:
    from rich.progress import Progress as Bar


class Progress(Observer):
    """Without a terminal, each phase is one line."""

    def __init__(self) -> None:
        self._bar: Bar | None = None
        self._failed = 0

    def __enter__(self) -> "Progress":
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar:
            self._bar.stop()

    def note(self, text: str) -> None:
        say(text, err=True)

    def phase(self, name: str, trials: int) -> None:
        if not sys.stderr.isatty():
            self.note(f"{name}: {trials:,}")
            return
        from rich import progress
        from rich.console import Console

        self.__exit__()
        self._failed = 0
        self._bar = progress.Progress(
            "{task.description}",
            progress.BarColumn(),
            progress.MofNCompleteColumn(),
            "{task.fields[failed]} failing",
            progress.TimeRemainingColumn(),
            console=Console(stderr=True),
            transient=True,
        )
        self._bar.add_task(name, total=trials, failed=0)
        self._bar.start()

    def ended(self, *, failed: bool) -> None:
        self._failed += failed
        if self._bar:
            self._bar.update(self._bar.task_ids[0], advance=1, failed=self._failed)

    def found(self, symptom: Symptom, schedule: str) -> None:
        where = f" at {symptom.where}" if symptom.where else ""
        self.note(f"Found {symptom.kind} ({symptom.severity}){where}, under {schedule}.")
