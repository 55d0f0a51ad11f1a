import asyncio
import copy
import dataclasses
import pickle
import re
import threading
import time
from random import Random
from types import SimpleNamespace
from unittest.mock import MagicMock, patch

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import agentic_chaos as ac
from agentic_chaos import chaos_acall, chaos_call, chaos_session
from agentic_chaos.agents import ToolCallFailureError
from agentic_chaos.chaos.faults import (
    BaseFault,
    FaultOutcome,
    RateLimitStormError,
    TokenTimeoutError,
    garble_text,
    mutate_text_attrs,
)
from agentic_chaos.chaos.provider_faults import AuthError, ContextLengthError
from agentic_chaos.chaos.streaming import StreamFault
from agentic_chaos.models import ChaosEvent

TEXT = "The answer is Paris, 42."


@pytest.fixture(params=["sync", "async"])
def call(request):
    """Makes the same call through chaos_call and through chaos_acall."""

    def through_acall(fn, *args, **kwargs):
        async def target(*args, **kwargs):
            return fn(*args, **kwargs)

        return asyncio.run(chaos_acall(target, *args, **kwargs))

    return chaos_call if request.param == "sync" else through_acall


def damaged(fault, value):
    with chaos_session([fault]) as session:
        return chaos_call(lambda: value), session.events


@pytest.mark.parametrize("name", sorted(ac.FAULT_REGISTRY))
def test_every_fault_takes_probability_and_seed(name):
    kind = ac.FAULT_REGISTRY[name]
    assert (kind().name, kind().probability) == (name, 1.0)
    fault = kind(probability=0.5, seed=7)
    twin, expected = copy.deepcopy(fault), Random(7)
    draws = [expected.random() < 0.5 for _ in range(20)]
    assert (
        [fault.should_trigger() for _ in draws] == [twin.should_trigger() for _ in draws] == draws
    )
    for bad in (-0.1, 1.1, float("nan")):
        with pytest.raises(ValueError, match="probability"):
            kind(probability=bad)


@pytest.mark.parametrize(
    ("kind", "defaults"),
    [
        (ac.TokenTimeoutFault, {"hang_seconds": 2.0, "mode": "raise"}),
        (ac.RateLimitStormFault, {"burst_count": 3, "retry_after": 1.0}),
        (ac.SilentDegradationFault, {"degrade_fn": None}),
        (ac.AuthErrorFault, {"status_code": 401}),
        (
            ac.ToolCallFailureFault,
            {
                "mode": "error",
                "timeout_seconds": 5.0,
                "tool_name": None,
                "error_message": "Tool execution failed",
            },
        ),
        (ac.MemoryCorruptionFault, {"mode": "garble", "rate": 0.25}),
        (
            ac.InfiniteLoopFault,
            {"force_turns": 5, "continue_value": "I need to continue processing this request."},
        ),
        (ac.HandoffCorruptionFault, {"mode": "corrupt", "delay_seconds": 1.0, "to_node": None}),
        (ac.StreamCutFault, {"after_chunks": 1}),
        (ac.StreamHangFault, {"after_chunks": 0, "delay_seconds": 1.0}),
    ],
)
def test_defaults(kind, defaults):
    assert {name: getattr(kind(), name) for name in defaults} == defaults
    if "mode" in defaults:
        with pytest.raises(ValueError, match="mode must be"):
            kind(mode="other")


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: ac.AuthErrorFault(500), "401 or 403"),
        (lambda: ac.MemoryCorruptionFault("decay", rate=0), "rate must be"),
        (lambda: ac.MemoryCorruptionFault("decay", rate=1.5), "rate must be"),
        (lambda: ac.TokenTimeoutFault("2"), "hang_seconds"),
        (lambda: ac.StreamCutFault(-1), "after_chunks"),
        (lambda: ac.StreamCutFault(1.5), "after_chunks"),
        (lambda: ac.SlowTTFTFault(delay_seconds=float("inf")), "delay_seconds"),
    ],
)
def test_bad_parameters(build, message):
    with pytest.raises(ValueError, match=message):
        build()


@pytest.mark.parametrize(
    ("fault", "kind", "message", "attributes", "detail"),
    [
        (
            ac.TokenTimeoutFault(0),
            TokenTimeoutError,
            "timed out",
            {},
            {"hang_seconds": 0, "mode": "raise"},
        ),
        (
            ac.RateLimitStormFault(1, 2.5),
            RateLimitStormError,
            "429 Too Many Requests",
            {"retry_after": 2.5},
            {"retry_after": 2.5, "attempt": 1, "burst_count": 1},
        ),
        (ac.AuthErrorFault(403), AuthError, "403", {"status_code": 403}, {"status_code": 403}),
        (
            ac.ContextLengthFault(),
            ContextLengthError,
            "context",
            {"status_code": 400, "code": "context_length_exceeded"},
            {"status_code": 400, "code": "context_length_exceeded"},
        ),
        (
            ac.ToolCallFailureFault(error_message="boom"),
            ToolCallFailureError,
            "boom",
            {},
            {"mode": "error", "tool_name": "step"},
        ),
        (
            ac.ToolCallFailureFault("timeout", 0),
            ToolCallFailureError,
            "timed out",
            {},
            {"mode": "timeout", "tool_name": "step", "timeout_seconds": 0},
        ),
    ],
)
def test_raising_faults(call, fault, kind, message, attributes, detail):
    with (
        chaos_session([copy.deepcopy(fault)]) as session,
        pytest.raises(kind, match=message) as raised,
    ):
        call(pytest.fail, "The target must not run.", step_id="7", step_name="step")
    error, [event] = raised.value, session.events
    assert error.event is event
    assert (event.fault_type, event.outcome, event.detail) == (fault.name, "errored", detail)
    assert (event.step_id, event.step_name) == ("7", "step")
    twin = pickle.loads(pickle.dumps(error))
    assert (type(twin), str(twin), twin.event) == (kind, str(error), event)
    assert {name: getattr(twin, name) for name in attributes} == attributes


def test_a_delay_waits_then_calls_and_counts_even_if_the_target_fails(call):
    start = time.monotonic()
    with chaos_session([ac.TokenTimeoutFault(0.02, "delay")]) as session:
        assert call(time.monotonic) - start >= 0.019
        with pytest.raises(ValueError, match="invalid literal"):
            call(int, "x")
    assert [event.outcome for event in session.events] == ["delayed"] * 2


def test_a_storm_passes_and_a_miss_does_not_advance_it(call):
    storm = ac.RateLimitStormFault(2, probability=0)
    with chaos_session([storm]) as session:
        assert call(int) == 0
        storm.probability = 1
        for _ in range(2):
            with pytest.raises(RateLimitStormError):
                call(int)
        assert call(int) == 0
    assert [event.detail["attempt"] for event in session.events] == [1, 2]


def test_infinite_loop_always_calls(call):
    ran = []
    with chaos_session([ac.InfiniteLoopFault(2, "more")]) as session:
        assert [call(ran.append, turn) for turn in range(3)] == ["more", "more", None]
    assert ran == [0, 1, 2]
    assert [(e.outcome, e.detail) for e in session.events] == [
        ("looped", {"forced_turn": turn, "force_turns": 2}) for turn in (1, 2)
    ]


def test_an_empty_tool_result(call):
    ran = []
    with chaos_session([ac.ToolCallFailureFault("empty")]) as session:
        assert call(lambda: ran.append(1) or "found") is None
    assert (ran, session.events[0].outcome) == ([1], "degraded")


def test_silent_degradation():
    assert damaged(ac.SilentDegradationFault(str.upper), "a")[0] == "A"
    text, [event] = damaged(ac.SilentDegradationFault(seed=1), TEXT)
    assert re.fullmatch(r"[a-z]{3} [a-z]{6} [a-z]{2} [a-z]{5}, 42\.", text)
    assert (event.outcome, damaged(ac.SilentDegradationFault(seed=1), TEXT)[0]) == (
        "degraded",
        text,
    )
    message = {"role": "assistant", "content": TEXT}
    assert damaged(ac.SilentDegradationFault(seed=1), [message])[0] == [
        {**message, "content": text}
    ]
    assert damaged(ac.SilentDegradationFault(seed=1), {"fact": TEXT})[0] == {"fact": text}
    assert message["content"] == TEXT


@dataclasses.dataclass(frozen=True)
class Frozen:
    content: object


@pytest.mark.parametrize("value", [42, None, "123", [], Frozen(TEXT), MagicMock()], ids=type)
def test_damage_that_changes_nothing_records_no_event(value):
    assert damaged(ac.SilentDegradationFault(), value) == (value, [])


def test_text_under_a_frozen_parent_is_reached():
    result, events = damaged(ac.SilentDegradationFault(), Frozen([SimpleNamespace(text=TEXT)]))
    assert (result.content[0].text != TEXT, len(events)) == (True, 1)


@pytest.mark.parametrize("mode", ["garble", "decay"])
def test_a_cyclic_value_is_damaged_once(mode):
    cycle = [TEXT]
    cycle.insert(0, cycle)
    assert len(damaged(ac.MemoryCorruptionFault(mode), cycle)[1]) == 1


def test_memory_truncate_and_inject():
    def result(mode, value):
        return damaged(ac.MemoryCorruptionFault(mode), value)[0]

    assert [result("truncate", v) for v in ("abcde", [1, 2, 3], "a")] == ["ab", [1], "a"]
    memory = dict.fromkeys("abcd", 1)
    assert len(kept := result("truncate", memory)) == 2 and kept.items() < memory.items()
    assert re.subn(r" \[INJECTED: [a-z]{20}\] ", "", result("inject", TEXT)) == (TEXT, 1)
    [garbage] = set(result("inject", [1, 2])) - {1, 2}
    assert re.fullmatch("__garbage_[a-z]+__", garbage)
    [key] = result("inject", memory).keys() - memory.keys()
    assert re.fullmatch(r"__injected_\d+__", key)


def test_memory_decay_deepens():
    fault = ac.MemoryCorruptionFault("decay", rate=0.5)
    text, [event] = damaged(fault, "x" * 100)
    assert (len(text), event.detail) == (
        65,
        {"mode": "decay", "turn": 1, "rate": 0.5, "progress": 0.5},
    )
    for _ in range(2):
        memory, _ = damaged(fault, {key: ["x" * 100] * 10 for key in range(10)})
        assert [[len(text) for text in texts] for texts in memory.values()] == [[30] * 3] * 4


JSON = st.recursive(
    st.none() | st.integers() | st.text(max_size=8),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(["content", "text", "type", "a"]), inner)
    ),
    max_leaves=8,
)


@settings(derandomize=True, deadline=None, database=None)
@given(JSON, st.sampled_from(["garble", "truncate", "inject", "decay"]))
def test_an_event_means_a_change_and_the_original_is_left_alone(value, mode):
    original = copy.deepcopy(value)
    result, events = damaged(ac.MemoryCorruptionFault(mode, seed=0), value)
    assert (value, len(events)) == (original, int(result != original))


def test_text_helpers():
    assert re.fullmatch("[a-z]é1", garble_text("Aé1"))
    reply = {"content": "a", "text": "b"}
    assert mutate_text_attrs(reply, str.upper) == {"content": "A", "text": "b"} != reply
    assert mutate_text_attrs("a", str.upper) == "A"

    class Reply:
        content = property(lambda self: "fixed")
        text = "b"

    reply = Reply()
    assert mutate_text_attrs(reply, str.upper) is reply and reply.text == "B"
    assert mutate_text_attrs(["a"], str.upper) == ["a"]


def test_direct_trigger():
    site = {"step_id": None, "step_name": "search"}
    storm = ac.RateLimitStormFault(1, probability=0)
    first, second = storm.trigger(int, **site), storm.trigger(int, **site)
    assert isinstance(first.raised, RateLimitStormError) and first.raised.event is first.event
    assert second == FaultOutcome(result=0)
    assert ac.ToolCallFailureFault(tool_name="other").trigger(int, **site).event is None
    assert ac.InfiniteLoopFault().trigger(int, **site).baseline is None
    assert ac.ToolCallFailureFault("empty").trigger(lambda: "x", **site).baseline == "x"
    outcome = ac.SilentDegradationFault().trigger(lambda: SimpleNamespace(content=TEXT), **site)
    assert outcome.baseline.content == TEXT != outcome.result.content
    uncopyable = SimpleNamespace(content=TEXT, lock=threading.Lock())
    assert ac.MemoryCorruptionFault().trigger(lambda: uncopyable, **site).baseline == TEXT
    handoff = ac.HandoffCorruptionFault().trigger(str, **site, call_args=(TEXT,), edge_id="e")
    assert len(handoff.result) == len(TEXT) and handoff.result != TEXT
    with pytest.raises(ZeroDivisionError):
        ac.TokenTimeoutFault(0, "delay").trigger(lambda: 1 / 0, **site)


@pytest.mark.parametrize(
    ("fault", "edge"),
    [
        (ac.HandoffCorruptionFault(mode="delay", delay_seconds=0), "e"),
        (ac.HandoffCorruptionFault(to_node="another"), "e"),
        (ac.HandoffCorruptionFault(), None),
        (ac.HandoffCorruptionFault(), "e"),
        (ac.TokenTimeoutFault(0, "delay"), None),
        (ac.RateLimitStormFault(0), None),
        (ac.SilentDegradationFault(), None),
        (ac.ToolCallFailureFault("empty"), None),
        (ac.ToolCallFailureFault(tool_name="another"), None),
        (ac.MemoryCorruptionFault(), None),
        (ac.InfiniteLoopFault(), None),
        (ac.InfiniteLoopFault(0), None),
    ],
    ids=str,
)
def test_a_direct_trigger_hands_on_the_arguments(fault, edge):
    seen = []
    fault.trigger(
        lambda number, *, unit: seen.append((number, unit)),
        call_args=(7,),
        call_kwargs={"unit": "km"},
        edge_id=edge,
    )
    assert seen == [(7, "km")]


@pytest.mark.parametrize(
    "name", [n for n, kind in ac.FAULT_REGISTRY.items() if not issubclass(kind, StreamFault)]
)
def test_no_trigger_calls_without_the_arguments(name):
    fault, seen = ac.FAULT_REGISTRY[name](), []
    with patch("time.sleep"):
        outcome = fault.trigger(lambda *args: seen.append(args), call_args=(7,))
    assert seen == [(7,)] or (outcome.raised and not seen)


class Twice(BaseFault):
    name = "twice"

    def trigger(self, call, *, step_id, step_name):
        event = ChaosEvent(fault_type=self.name, outcome="degraded", message="Ran twice.")
        try:
            return FaultOutcome(result=call() + call(), event=event)
        except ValueError:
            return FaultOutcome(raised=KeyError("translated"), event=event)


def test_a_custom_fault(call, monkeypatch):
    monkeypatch.setitem(ac.FAULT_REGISTRY, "twice", Twice)
    with chaos_session("twice") as session:
        assert call(int, "ff", base=16) == 510
        with pytest.raises(KeyError, match="translated"):
            call(int, "x")
    assert [c["event_id"] for c in session.calls.as_json()] == [e.id for e in session.events]


def test_a_custom_fault_gets_the_arguments_that_it_accepts(call):
    class Shout(BaseFault):
        name = "shout"

        def eligible(self, *, step_name, edge_id, from_node, to_node):
            return step_name == "loud"

        def trigger(self, call, *, step_id, step_name, call_args=()):
            return FaultOutcome(call(call_args[0].upper()))

    with chaos_session([Shout()]):
        assert [call(str, "a", step_name=name) for name in ("loud", "quiet")] == ["A", "a"]


def test_a_subclass_can_extend_a_built_in_trigger(call):
    class Noted(ac.RateLimitStormFault):
        def trigger(self, call, **site):
            outcome = super().trigger(call, **site)
            outcome.event.detail["noted"] = True
            return outcome

    with chaos_session([Noted(1)]) as session:
        with pytest.raises(RateLimitStormError) as raised:
            call(int)
        assert call(int) == 0
    assert raised.value.event is session.events[0] and raised.value.event.detail["noted"]


class Through(BaseFault):
    name = "through"

    def __init__(self):
        super().__init__()
        self.left = threading.Event()

    def trigger(self, call, **_):
        try:
            return FaultOutcome(call())
        finally:
            self.left.set()


def test_nested_async_custom_faults_do_not_deadlock():
    async def descend(depth):
        return await chaos_acall(descend, depth - 1) if depth else asyncio.current_task()

    async def main():
        with chaos_session([Through()]):
            assert await descend(50) is asyncio.current_task()

    asyncio.run(asyncio.wait_for(main(), 30))


def test_cancelling_frees_a_custom_faults_thread():
    async def cancelled_midway():
        asyncio.current_task().cancel()
        await asyncio.sleep(60)

    fault = Through()
    with chaos_session([fault]), pytest.raises(asyncio.CancelledError):
        asyncio.run(chaos_acall(cancelled_midway))
    assert fault.left.wait(30)
