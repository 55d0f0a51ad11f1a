"""Marking tools and graph nodes as places where faults can hit."""

from __future__ import annotations

from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec, TypeVar

from agentic_chaos.agents.topology import TopologyTracker
from agentic_chaos.chaos.context import context_session, fallbacks, serving_session
from agentic_chaos.chaos.faults.names import Faults
from agentic_chaos.chaos.inject import acall_in, call_in
from agentic_chaos.chaos.selection import Edge

P = ParamSpec("P")
T = TypeVar("T")


def wrap_tool(
    fn: Callable[P, T],
    *,
    tool_name: str | None = None,
    faults: Faults | None = None,
    tracker: TopologyTracker | None = None,
    caller_node: str | None = None,
) -> Callable[P, T]:
    """`fn`, sync or async, with each call made as by `chaos_call` and noted in `tracker`."""
    name = tool_name or _name_of(fn)

    def visit(tracker: TopologyTracker) -> Edge:
        tracker.register_node(name, "tool")
        if caller_node is not None:
            tracker.record_edge(caller_node, name, message_type="tool_call")
        return ()

    return _wrap(fn, name, faults, tracker, visit)


def wrap_node(
    fn: Callable[P, T],
    *,
    node_name: str | None = None,
    node_type: str = "agent",
    faults: Faults | None = None,
    tracker: TopologyTracker | None = None,
    caller_node: str | None = None,
) -> Callable[P, T]:
    """Like `wrap_tool`. With `tracker` and `caller_node`, each call is also a handoff."""
    name = node_name or _name_of(fn)

    def visit(tracker: TopologyTracker) -> Edge:
        tracker.register_node(name, node_type)
        if caller_node is None:
            return ()
        return tracker.record_edge(caller_node, name, message_type="handoff").id, caller_node, name

    return _wrap(fn, name, faults, tracker, visit)


def _name_of(fn: object) -> str:
    return str(getattr(getattr(fn, "func", fn), "__name__", type(fn).__name__))


def _wrap(
    fn: Callable[..., Any],
    name: str,
    faults: Faults | None,
    tracker: TopologyTracker | None,
    visit: Callable[[TopologyTracker], Edge],
) -> Callable[..., Any]:
    from inspect import iscoroutinefunction

    def wrapper(*args: Any, **kwargs: Any) -> Any:
        edge = () if tracker is None else visit(tracker)
        session = context_session()
        if session is None and not (fallbacks and (session := serving_session())):
            return fn(*args, **kwargs) if kwargs else fn(*args)
        return call_in(session, fn, args, kwargs, name, name, faults, edge)

    async def async_wrapper(*args: Any, **kwargs: Any) -> Any:
        edge = () if tracker is None else visit(tracker)
        if (session := serving_session()) is None:
            return await fn(*args, **kwargs)
        return await acall_in(session, fn, args, kwargs, name, name, faults, edge)

    is_async = iscoroutinefunction(fn) or iscoroutinefunction(type(fn).__call__)
    return wraps(fn)(async_wrapper if is_async else wrapper)
