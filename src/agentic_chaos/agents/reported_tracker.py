"""Which tracker's topology goes into the report of a test or script."""

from agentic_chaos.agents.topology import TopologyTracker, get_active_tracker
from agentic_chaos.chaos.context import ChaosSession


def collect_tracker(session: ChaosSession) -> TopologyTracker | None:
    """Of those activated in the session, the one still active, else the last. Deactivates all."""
    active = get_active_tracker()
    for tracker in session.trackers:
        tracker.deactivate()
    return active if active in session.trackers else next(reversed(session.trackers), None)
