import asyncio
import functools
import inspect

import pytest

from agentic_chaos import (
    HandoffCorruptionFault,
    TopologyTracker,
    chaos_session,
    wrap_node,
    wrap_tool,
)
from agentic_chaos.agents import ToolCallFailureError, get_active_tracker, reset_active_tracker

TEXT = "Summarise the findings"


@pytest.fixture
def tracker():
    return TopologyTracker(auto_activate=False)


def echo(*args, **kwargs):
    return args, kwargs


def test_trackers_stack():
    with TopologyTracker() as outer:
        inner = TopologyTracker()
        TopologyTracker(auto_activate=False)
        assert get_active_tracker() is inner
        inner.deactivate()
        assert get_active_tracker() is outer
    assert get_active_tracker() is None
    with chaos_session([]) as session:
        tracker = TopologyTracker()
        reset_active_tracker()
    assert (get_active_tracker(), session.trackers) == (None, [tracker])


def test_nodes_and_edges(tracker):
    node = tracker.register_node("a")
    assert tracker.register_node("a", "tool") is node and node.type == "agent"
    tracker.set_node_type("a", "router")
    with pytest.raises(KeyError, match="not been registered"):
        tracker.set_node_type("b", "tool")
    edge = tracker.record_edge("a", "b", target_type="tool")
    a, b = tracker.topology.nodes
    assert (a.type, b.type) == ("router", "tool")
    assert (edge.source_id, edge.target_id, edge.message_type) == (a.id, b.id, "call")
    assert tracker.record_edge("a", "b").id != edge.id
    assert len(tracker.topology.as_json()["edges"]) == 2


def test_wrappers_record_topology_even_outside_a_session(tracker):
    wrap_tool(echo, tracker=tracker, caller_node="planner")()
    wrap_node(echo, node_name="judge", node_type="critic", tracker=tracker, caller_node="planner")()
    nodes = {node.name: node.type for node in tracker.topology.nodes}
    assert nodes == {"echo": "tool", "planner": "agent", "judge": "critic"}
    assert [edge.message_type for edge in tracker.topology.edges] == ["tool_call", "handoff"]


def test_a_wrapper_names_the_step_and_passes_every_keyword_on():
    tool = wrap_tool(echo)
    assert tool.__name__ == "echo"
    with chaos_session("tool_failure") as session:
        assert wrap_tool(echo, faults=[])(faults=1, step_id=2) == ((), {"faults": 1, "step_id": 2})
        with pytest.raises(ToolCallFailureError):
            tool()
    assert (session.events[0].step_id, session.events[0].step_name) == ("echo", "echo")


async def failing():
    raise LookupError


class FailingObject:
    async def __call__(self):
        raise LookupError


@pytest.mark.parametrize(
    "fn", [failing, functools.partial(failing), FailingObject(), lambda: failing()]
)
def test_a_failing_coroutine_is_logged_as_an_error(fn):
    with chaos_session([]) as session, pytest.raises(LookupError):
        asyncio.run(wrap_tool(fn)())
    [call] = session.calls.as_json()
    assert (call["status"], call["error_type"]) == ("error", "LookupError")


def test_an_async_tool_stays_async_and_its_result_is_degraded():
    async def search():
        return TEXT

    tool = wrap_tool(search)
    assert inspect.iscoroutinefunction(tool) and asyncio.run(tool()) == TEXT
    with chaos_session("memory_corruption"):
        assert asyncio.run(tool()) != TEXT


def test_a_corrupt_handoff_garbles_the_payload_only(tracker):
    node = wrap_node(echo, tracker=tracker, caller_node="planner")
    state = {"role": "user", "message": [(TEXT, 1)]}
    with chaos_session([HandoffCorruptionFault(from_node="planner")]) as session:
        (first, second), _ = node(state, TEXT)
        _, keywords = node(note=TEXT, payload=TEXT)
    [(text, number)] = first["message"]
    assert (first["role"], number, second, len(text)) == ("user", 1, TEXT, len(TEXT))
    assert text != TEXT == state["message"][0][0] == keywords["note"] != keywords["payload"]
    event = session.events[0]
    assert (event.edge_id, event.from_node, event.to_node) == (
        tracker.topology.edges[0].id,
        "planner",
        "echo",
    )
    assert (event.outcome, event.detail) == (
        "degraded",
        {"mode": "corrupt", "target_from_node": "planner"},
    )


@pytest.mark.parametrize(
    ("mode", "result", "outcome"), [("drop", None, "degraded"), ("delay", TEXT, "delayed")]
)
def test_dropped_and_late_handoffs(tracker, mode, result, outcome):
    with chaos_session([HandoffCorruptionFault(mode=mode, delay_seconds=0)]) as session:
        assert wrap_node(str, tracker=tracker, caller_node="planner")(TEXT) == result
    assert [event.outcome for event in session.events] == [outcome]


def test_only_matching_handoffs_are_hit(tracker):
    with chaos_session([HandoffCorruptionFault(to_node="str", mode="drop")]) as session:
        wrap_node(echo, tracker=tracker, caller_node="planner")(TEXT)
        wrap_tool(str, tracker=tracker, caller_node="planner")(TEXT)
        wrap_node(str, tracker=tracker)(TEXT)
    assert session.events == []
