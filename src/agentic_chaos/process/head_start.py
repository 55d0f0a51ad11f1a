"""Has the warm process import the agent's libraries while the profiled run is importing them."""

from collections.abc import Callable, Sequence
from typing import Any

from agentic_chaos.process import observing
from agentic_chaos.process.cell import Cell
from agentic_chaos.process.notices import Notices
from agentic_chaos.process.starter import Starter

# The run's files land once this has passed, whether or not the warm process is through.
_PATIENCE_SECONDS = 10.0


class HeadStart:
    """A warm process repeats only what the run has done with no call and no lasting effect.

    Leave it before the run's files land, so that libraries read them as they were.
    """

    def __init__(
        self, notices: Notices, starters: Sequence[Starter], cell: Callable[[], Cell]
    ) -> None:
        self._notices = notices
        self._starters = {each.service: each for each in starters}
        self._cell = cell

    def __enter__(self) -> None:
        self._notices.on_imports = self._follow

    def __exit__(self, error: object, *_: object) -> None:
        for service, starter in self._starters.items():
            profile = self._notices.reports[service].profile
            # For pytest, the warm process must be one that collects the tests.
            if error or profile is None or self._notices.tests or not self._is_harmless(service):
                starter.close()
            else:
                starter.catch_up(profile, _PATIENCE_SECONDS)

    def _follow(self, service: int | None, pid: int, imports: dict[str, Any]) -> None:
        notices = self._notices
        if (starter := self._starters.get(service)) is None:
            return
        is_the_program = pid in map(observing.own_pid, notices.roots())
        if is_the_program and self._is_harmless(service):
            starter.follow(imports, self._cell)
        else:
            self._starters.pop(service).close()

    def _is_harmless(self, service: int | None) -> bool:
        return not (self._notices.effects or self._notices.reports[service].called_on_import)
