"""Whether an agent had saved anything when it was first interrupted."""

from collections.abc import Iterable

from agentic_chaos.trials.state.tracking import Tracker
from agentic_chaos.trials.workload import Execution


class Saving:
    """Call it at each interruption. A database with no rows yet holds nothing to resume from."""

    def __init__(self, run: Execution) -> None:
        self._run = run
        self._paths: tuple[str, ...] | None = None

    def __call__(self) -> None:
        if self._paths is None and (layers := self._run.layers()):
            tracker = Tracker(self._run, layers[0], layers[1], None)
            changed = [change.path for change in tracker.changes()]
            self._paths = (*changed, *filter(tracker.holds_rows, tracker.servers))

    def is_among(self, files: Iterable[str]) -> bool:
        """`files` leaves out logs. True also if the sandbox does not let us see."""
        return self._paths is None or any(path.startswith(self._paths) for path in files)
