import asyncio
import threading
from contextlib import suppress

import pytest

import agentic_chaos as ac
from agentic_chaos import ChaosAbortedError, CircuitBreaker, chaos_acall, chaos_call, chaos_session
from agentic_chaos.chaos import BaseFault, ChaosFaultError, ChaosSession


@pytest.mark.parametrize(
    "limits",
    [
        {"max_cost_usd": 0},
        {"max_cost_usd": True},
        {"max_cost_usd": float("nan")},
        {"max_duration_seconds": float("inf")},
        {"max_injections": 0},
        {"max_injections": 1.5},
        {"max_failure_rate": 1.1},
        {"window_size": 0},
        {"min_calls": 21},
    ],
    ids=str,
)
def test_bad_limits(limits):
    with pytest.raises(ValueError, match=next(iter(limits))):
        CircuitBreaker(**limits)


@pytest.mark.parametrize("amount", [-1, True, float("inf"), float("nan"), "1"])
def test_bad_amounts(amount):
    session = ChaosSession([])
    with pytest.raises(ValueError, match="cost_usd"):
        session.record_cost(amount)
    with pytest.raises(ValueError, match="output_tokens"):
        session.record_usage(
            input_tokens=1, output_tokens=amount, input_usd_per_million=1, output_usd_per_million=1
        )


def test_cost_aborts_at_the_limit_and_for_good():
    breaker = CircuitBreaker(max_cost_usd=5)
    with chaos_session([], breaker=breaker) as session:
        breaker.max_cost_usd = 100
        session.record_usage(
            input_tokens=10**6,
            output_tokens=500_000,
            input_usd_per_million=1,
            output_usd_per_million=4,
        )
        assert (session.safety.cost, session.safety.abort) == (3, None)
        with pytest.raises(ChaosAbortedError, match=r"^Chaos aborted: max_cost_usd$"):
            session.record_cost(2)
        with pytest.raises(ChaosAbortedError):
            chaos_call(pytest.fail)
    report = session.to_report("cost")
    reason = {"threshold": "max_cost_usd", "limit": 5, "observed": 5, "in_flight_at_abort": 0}
    assert (report.aborted, report.abort_reason, report.cost_usd) == (True, reason, 5)


def test_rounding_does_not_hide_the_cost_limit():
    session = ChaosSession([], breaker=CircuitBreaker(max_cost_usd=1))
    for _ in range(9):
        session.record_cost(0.1)
    with pytest.raises(ChaosAbortedError):
        session.record_cost(0.1)


def test_a_running_call_still_returns():
    def spend(session):
        with suppress(ChaosAbortedError):
            session.record_cost(1)
        return "done"

    with chaos_session([], breaker=CircuitBreaker(max_cost_usd=1)) as session:
        assert chaos_call(spend, session) == "done"
    assert session.safety.abort["in_flight_at_abort"] == 1


def test_failure_rate_is_strict_and_windowed():
    breaker = CircuitBreaker(max_failure_rate=0.5, window_size=2, min_calls=2)
    with chaos_session([], breaker=breaker) as session:
        for text in "x11x":
            with suppress(ValueError):
                chaos_call(int, text)
        with pytest.raises(ChaosAbortedError, match="max_failure_rate"):
            chaos_call(int, "x")
    assert session.safety.abort["observed"] == 1


def test_the_injection_past_the_limit_aborts_before_the_target():
    fault = ac.ToolCallFailureFault("empty", tool_name="hit")
    with chaos_session([fault], breaker=CircuitBreaker(max_injections=1)) as session:
        assert chaos_call(int, step_name="hit") is None
        assert chaos_call(int, step_name="pass") == 0
        with pytest.raises(ChaosAbortedError, match="max_injections"):
            chaos_call(pytest.fail, step_name="hit")
    assert session.safety.injections == len(session.events) == 1


def test_slow_faults_at_once_cannot_overshoot():
    async def main():
        breaker = CircuitBreaker(max_injections=2)
        with chaos_session([ac.TokenTimeoutFault(0.01)], breaker=breaker) as session:
            calls = (chaos_acall(asyncio.sleep, 0) for _ in range(10))
            await asyncio.gather(*calls, return_exceptions=True)
        assert (len(session.events), session.safety.abort["threshold"]) == (2, "max_injections")

    asyncio.run(main())


def test_a_fault_that_changes_nothing_is_free():
    with chaos_session("silent_degradation", breaker=CircuitBreaker(max_injections=1)):
        assert [chaos_call(int) for _ in range(3)] == [0] * 3


def test_duration_is_checked_around_calls():
    now = [0]
    breaker = CircuitBreaker(max_duration_seconds=5)
    with ChaosSession([], breaker=breaker, clock=lambda: now[-1]).bound():
        chaos_call(now.append, 4.9)
        with pytest.raises(ChaosAbortedError, match="max_duration_seconds"):
            chaos_call(now.append, 5)


@pytest.mark.parametrize(
    "fault",
    [
        ac.RateLimitStormFault(3, probability=0.5, seed=3),
        ac.SilentDegradationFault(seed=3, probability=0.5),
        ac.InfiniteLoopFault(2),
    ],
    ids=lambda fault: fault.name,
)
def test_a_dry_run_plans_what_the_real_run_does(fault):
    steps = [f"step {number}" for number in range(12)]
    with chaos_session([fault], dry_run=True, breaker=CircuitBreaker(max_injections=1)) as dry:
        assert [chaos_call(str, step, step_name=step) for step in steps] == steps
    with chaos_session([fault]) as real:
        for step in steps:
            with suppress(ChaosFaultError):
                chaos_call(str, step, step_name=step)
    assert (dry.events, dry.safety.injections, len(dry.calls)) == ([], 0, 12)
    assert 0 < len(real.events) < 12
    assert dry.planned_events == [
        {
            "fault_type": fault.name,
            "step_id": None,
            "step_name": event.step_name,
            "outcome": "would_inject",
        }
        for event in real.events
    ]


def test_a_dry_run_steps_a_copy_of_a_custom_fault():
    class Once(BaseFault):
        name = "once"

        def __init__(self):
            super().__init__()
            self.lock, self.hits = threading.Lock(), []

        def eligible(self, **_):
            return not self.hits

        def advance_preview(self):
            self.hits.append(1)

        def trigger(self, call, **_):
            pytest.fail("A dry run never triggers.")

    fault = Once()
    with chaos_session([fault], dry_run=True) as session:
        assert [chaos_call(int), chaos_call(int)] == [0, 0]
    assert (len(session.planned_events), fault.hits) == (1, [])
