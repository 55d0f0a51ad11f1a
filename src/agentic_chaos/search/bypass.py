"""Traffic that a door sees but cannot replay, such as a WebSocket. It may well be a write."""

from collections.abc import Callable

from agentic_chaos.chaos.engine import WireEngine
from agentic_chaos.intercept.uploads import OVERSIZED


class WatchfulEngine(WireEngine):
    on_bypass: Callable[[str], None] | None = None
    """Called before that traffic is sent, while the agent waits."""

    def report_uncovered(self, description: str) -> None:
        super().report_uncovered(description)
        # An oversized request still passes the gate.
        if self.on_bypass and not description.startswith(OVERSIZED):
            self.on_bypass(description)
