"""Recording which agents and tools called which."""

from __future__ import annotations

import threading
from contextvars import ContextVar
from typing import TYPE_CHECKING

from agentic_chaos.chaos.context import get_active_session

if TYPE_CHECKING:
    from agentic_chaos.models import AgentEdge, AgentNode

# Oldest first, so that trackers can be deactivated in any order.
_activated: ContextVar[tuple[TopologyTracker, ...]] = ContextVar("chaos_trackers", default=())
_registering = threading.Lock()


class TopologyTracker:
    def __init__(self, *, auto_activate: bool = True) -> None:
        from agentic_chaos.models import AgentTopology

        self.topology = AgentTopology()
        self._nodes: dict[str, AgentNode] = {}
        if auto_activate:
            self._activate()

    def __enter__(self) -> TopologyTracker:
        if self not in _activated.get():
            self._activate()
        return self

    def __exit__(self, *_: object) -> None:
        self.deactivate()

    def deactivate(self) -> None:
        _activated.set(tuple(tracker for tracker in _activated.get() if tracker is not self))

    def register_node(self, name: str, type: str = "agent") -> AgentNode:
        """A node that is already known comes back unchanged."""
        from agentic_chaos.models import AgentNode

        with _registering:
            if name not in self._nodes:
                self._nodes[name] = AgentNode(name=name, type=type)
                self.topology.nodes.append(self._nodes[name])
            return self._nodes[name]

    def set_node_type(self, name: str, type: str) -> None:
        if name not in self._nodes:
            raise KeyError(f"Node {name!r} has not been registered.")
        self._nodes[name].type = type

    def record_edge(
        self,
        source_name: str,
        target_name: str,
        *,
        message_type: str = "call",
        source_type: str = "agent",
        target_type: str = "agent",
    ) -> AgentEdge:
        from agentic_chaos.models import AgentEdge

        edge = AgentEdge(
            source_id=self.register_node(source_name, source_type).id,
            target_id=self.register_node(target_name, target_type).id,
            message_type=message_type,
        )
        self.topology.edges.append(edge)
        return edge

    def _activate(self) -> None:
        _activated.set((*_activated.get(), self))
        if session := get_active_session():
            session.trackers.append(self)


def get_active_tracker() -> TopologyTracker | None:
    return next(reversed(_activated.get()), None)


def reset_active_tracker() -> None:
    _activated.set(())
