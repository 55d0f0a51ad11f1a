"""What the `chaos` fixture gives a test."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from agentic_chaos.agents.topology import TopologyTracker
    from agentic_chaos.chaos.context import ChaosSession
    from agentic_chaos.contracts import ContractReport
    from agentic_chaos.models import ChaosReport


class Chaos:
    """The running session, and afterwards its results. With no session, methods do nothing."""

    def __init__(self, *, enabled: bool = False) -> None:
        self.enabled = enabled
        self.session: ChaosSession | None = None
        self.tracker: TopologyTracker | None = None
        self.report: ChaosReport | None = None
        self.baseline_report: ChaosReport | None = None
        self.contract_report: ContractReport | None = None

    @property
    def active(self) -> bool:
        return self.session is not None

    def record_cost(self, cost_usd: float) -> None:
        if self.session is not None:
            self.session.record_cost(cost_usd)

    def record_usage(self, **usage: Any) -> None:
        """Takes the keywords of `ChaosSession.record_usage`."""
        if self.session is not None:
            self.session.record_usage(**usage)

    def attach_topology(self, tracker: TopologyTracker) -> TopologyTracker:
        self.tracker = tracker
        return tracker


# Holds a marked test's `Chaos` from its setup to its teardown, when chaos is on.
CHAOS = pytest.StashKey[Chaos]()
