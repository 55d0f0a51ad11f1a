"""Each contract's verdict on reports written out as data."""

import pytest

from agentic_chaos.contracts import (
    CompletesWithin,
    FullTopologyTraversal,
    MaxCostImpact,
    MaxRetries,
    NoRetryStorm,
    NoUnhandledError,
    RecoveredAfterFailure,
)
from tests.support.reports import at, error, event, hit, ok, old_report, report

CRASH = {"type": "AuthError", "message": "denied", "fault_type": "auth_error", "event_id": "e"}
OLD = "before agentic-chaos 0.6"
RECOVERED = RecoveredAfterFailure()
STEPS_RECOVERED = RecoveredAfterFailure(require_step_success=True)
ONE_FAILURE = {"chaos_events": [event("a")]}
CALLS = MaxCostImpact(2, metric="calls")
GRAPH = {
    "nodes": [{"id": n.lower(), "name": n} for n in ("Planner", "Coder", "Reviewer")],
    "edges": [{"source_id": "planner", "target_id": "coder"}],
}

ALONE = [
    (CompletesWithin(2), report(), "passed", "2.000s"),
    (CompletesWithin(1.9), report(), "failed", "limit 1.9s"),
    (CompletesWithin(2), report(end_time="2026-01-01T00:00:02"), "passed", "2.000s"),
    (CompletesWithin(2), report(end_time="2026-01-01T02:00:02+02:00"), "passed", "2.000s"),
    (CompletesWithin(9), report(end_time=None), "inconclusive", "end_time"),
    (CompletesWithin(9), report(end_time=at(-1)), "inconclusive", "before its start"),
    (NoUnhandledError(), report(), "passed", "no exception"),
    (NoUnhandledError(), old_report(), "inconclusive", OLD),
    (
        NoUnhandledError(),
        report(unhandled_error=CRASH),
        "failed",
        "unhandled AuthError: denied (injected by auth_error)",
    ),
    (MaxRetries(0), report(), "passed", "no step"),
    (MaxRetries(0), report(ok("a"), ok("a"), error("a")), "passed", "no step"),
    (
        MaxRetries(1),
        report(*[error("llm")] * 3, ok("llm")),
        "failed",
        "step 'llm' was retried 3 times in a row (limit 1)",
    ),
    (MaxRetries(1), report(error("a"), ok("a"), error("a"), ok("a")), "passed", "1 times"),
    (MaxRetries(1), report(error("a"), ok("b"), error("a"), ok("b"), ok("a")), "failed", "'a'"),
    (MaxRetries(0), report(error("a"), ok("a", kind="stream")), "passed", "no step"),
    (MaxRetries(0), report(error(None, step_id="7"), ok(None, step_id="7")), "failed", "'7'"),
    (MaxRetries(0), report(error("a", step_id="1"), ok("a", step_id="2")), "failed", "'a'"),
    (MaxRetries(0), report(error(None), error(None)), "passed", "2 unnamed"),
    (MaxRetries(0, step="b"), report(error("a"), ok("a"), ok("b")), "passed", "never retried"),
    (MaxRetries(0, step="b"), report(error("a"), ok("a")), "passed", "never called"),
    (MaxRetries(0, step="a"), report(error("a"), ok("a")), "failed", "'a'"),
    (MaxRetries(9), report(ok("a"), calls_dropped=1), "inconclusive", "dropped"),
    (MaxRetries(9), old_report(), "inconclusive", OLD),
    (NoRetryStorm(2), report(error("a"), error("b"), ok("a"), ok("b")), "passed", "2 retries"),
    (NoRetryStorm(1), report(error("a"), error("b"), ok("a"), ok("b")), "failed", "2 retries"),
    (NoRetryStorm(1), report(error("a"), error("a", 1), ok("a", 61)), "failed", "within 60s"),
    (NoRetryStorm(1), report(error("a"), error("a", 1), ok("a", 61.001)), "passed", "1 retries"),
    (NoRetryStorm(1), report(error("a"), ok("a", started_at="2026-01-01T00:00:01Z")), "passed", ""),
    (NoRetryStorm(9), report(error("a"), ok("a", started_at=None)), "inconclusive", "started_at"),
    (NoRetryStorm(9), report(error("a"), ok("a", started_at="soon")), "inconclusive", "started_at"),
    (NoRetryStorm(9), report(calls_dropped=1), "inconclusive", "dropped"),
    (NoRetryStorm(9), old_report(), "inconclusive", OLD),
    (RECOVERED, report(hit("a"), ok("fallback"), **ONE_FAILURE), "passed", "1 injected"),
    (RECOVERED, report(unhandled_error=CRASH), "inconclusive", "no failure was injected"),
    (RECOVERED, report(chaos_events=[event("a", "degraded")]), "inconclusive", "no failure"),
    (RECOVERED, report(unhandled_error=CRASH, **ONE_FAILURE), "failed", "AuthError escaped"),
    (RECOVERED, old_report(aborted=True, **ONE_FAILURE), "failed", "aborted"),
    (RECOVERED, old_report(**ONE_FAILURE), "inconclusive", OLD),
    (RECOVERED, old_report(unhandled_error=None, **ONE_FAILURE), "passed", "1 injected"),
    (STEPS_RECOVERED, old_report(unhandled_error=None, **ONE_FAILURE), "inconclusive", OLD),
    (STEPS_RECOVERED, report(hit("a"), ok("a"), **ONE_FAILURE), "passed", "1 injected"),
    (STEPS_RECOVERED, report(hit("a"), ok("a"), error("a"), **ONE_FAILURE), "passed", ""),
    (STEPS_RECOVERED, report(hit("a"), ok("fallback"), **ONE_FAILURE), "failed", ": a"),
    (STEPS_RECOVERED, report(ok("a"), hit("a"), **ONE_FAILURE), "failed", ": a"),
    (STEPS_RECOVERED, report(hit("a"), calls_dropped=1, **ONE_FAILURE), "inconclusive", "dropped"),
    (STEPS_RECOVERED, report(ok("a"), calls_dropped=1, **ONE_FAILURE), "inconclusive", "dropped"),
    (STEPS_RECOVERED, report(hit("a"), ok("a"), calls_dropped=1, **ONE_FAILURE), "passed", ""),
    (
        STEPS_RECOVERED,
        report(hit(None), ok(None), chaos_events=[event(None)]),
        "inconclusive",
        "step_name",
    ),
    (MaxCostImpact(2), report(cost_usd=1), "inconclusive", "no baseline"),
    (MaxCostImpact(2, baseline_value=0.5), report(cost_usd=1), "passed", "2.00x"),
    (FullTopologyTraversal(), report(ok("a")), "inconclusive", "baseline"),
    (FullTopologyTraversal(expected_nodes=[]), report(ok("a")), "inconclusive", "no node"),
    (
        FullTopologyTraversal(expected_nodes=["Planner", "Coder", "search"]),
        report(error("search"), agent_topology=GRAPH),
        "passed",
        "all 3",
    ),
    (
        FullTopologyTraversal(expected_nodes=["Reviewer", "Planner", "Auditor"]),
        report(agent_topology=GRAPH),
        "failed",
        "expected nodes never visited under chaos: Auditor, Reviewer",
    ),
    (
        FullTopologyTraversal(expected_nodes="Coder"),
        report(agent_topology={"nodes": [7, {"name": "Coder"}], "edges": [None, {}, "x"]}),
        "failed",
        ": Coder",
    ),
    (FullTopologyTraversal(expected_nodes="a"), report(calls_dropped=1), "inconclusive", "dropped"),
    (FullTopologyTraversal(expected_nodes="a"), report(ok("a"), calls_dropped=1), "passed", ""),
    (FullTopologyTraversal(expected_nodes="a"), old_report(), "inconclusive", "absent"),
    (FullTopologyTraversal(expected_nodes="Coder"), old_report(agent_topology=GRAPH), "passed", ""),
]

COMPARED = [
    (MaxCostImpact(2), report(cost_usd=2), report(cost_usd=1), "passed", "within 2x"),
    (MaxCostImpact(2), report(cost_usd=2.01), report(cost_usd=1), "failed", "over 2x"),
    (MaxCostImpact(3), report(cost_usd=0.1 + 0.1 + 0.1), report(cost_usd=0.1), "passed", ""),
    (MaxCostImpact(2), report(), report(), "inconclusive", "neither run"),
    (MaxCostImpact(2), report(cost_usd=1), report(), "failed", "zero"),
    (MaxCostImpact(2, baseline_value=1), report(cost_usd=3), report(cost_usd=9), "failed", "3.00x"),
    (
        CALLS,
        report(ok("a"), calls_dropped=3),
        report(ok("a")),
        "failed",
        "calls was 4.00x baseline, over 2x",
    ),
    (CALLS, old_report(), report(ok("a")), "inconclusive", OLD),
    (FullTopologyTraversal(), report(ok("a")), report(ok("a"), ok("b")), "failed", ": b"),
    (FullTopologyTraversal(ignore=["b"]), report(ok("a")), report(ok("a"), ok("b")), "passed", ""),
    (FullTopologyTraversal(expected_nodes=["a"]), report(ok("a")), report(ok("b")), "passed", ""),
    (FullTopologyTraversal(), report(ok("a")), report(), "inconclusive", "no node"),
    (
        FullTopologyTraversal(),
        report(ok("a")),
        report(ok("a"), calls_dropped=1),
        "inconclusive",
        "baseline: ",
    ),
]


@pytest.mark.parametrize(("contract", "run", "status", "fragment"), ALONE)
def test_verdict(contract, run, status, fragment):
    result = contract.check(run)
    assert (result.contract, result.status) == (contract.name, status)
    assert result.passed is (status == "passed")
    assert fragment in result.message


@pytest.mark.parametrize(("contract", "run", "baseline", "status", "fragment"), COMPARED)
def test_verdict_against_a_baseline(contract, run, baseline, status, fragment):
    result = contract.check(run, baseline=baseline)
    assert result.status == status
    assert fragment in result.message


@pytest.mark.parametrize("contract", [CALLS, FullTopologyTraversal()])
def test_an_old_baseline_is_blamed(contract):
    result = contract.check(report(ok("a")), baseline=old_report(agent_topology=GRAPH))
    assert result.status == "inconclusive"
    assert result.message.startswith("baseline:")
    assert OLD in result.message


@pytest.mark.parametrize(
    ("contract", "observed"),
    [
        (CompletesWithin(9), {"elapsed_s": 2.0}),
        (NoUnhandledError(), {"unhandled_error": None}),
        (
            MaxRetries(1),
            {
                "max_retries": 2,
                "step": "b",
                "retries_by_step": {"a": 1, "b": 2},
                "unnamed_calls": 1,
            },
        ),
        (NoRetryStorm(1), {"total_retries": 3, "peak_in_window": 2, "steps": ["a", "b"]}),
        (STEPS_RECOVERED, {"injected_failures": 1, "unrecovered_steps": ["a"]}),
        (CALLS, {"metric": "calls", "baseline": 2, "chaos": 6, "ratio": 3.0}),
        (
            FullTopologyTraversal(),
            {"expected": ["a", "c"], "visited": ["a", "b"], "missing": ["c"]},
        ),
    ],
)
def test_what_is_observed(contract, observed):
    calls = error("b"), error("b"), ok("b"), ok(None), hit("a", 99), error("a", 99)
    result = contract.check(report(*calls, **ONE_FAILURE), baseline=report(ok("a"), ok("c")))
    assert result.observed == observed


def test_on_the_wire_only_the_same_request_is_a_retry():
    first, second = {"fingerprint": "first"}, {"fingerprint": "second"}
    calls = error("chat", **first), ok("chat", **second), error("chat", **first)
    assert MaxRetries(0).check(report(*calls[:2])).passed
    result = MaxRetries(1).check(report(*calls, ok("chat", **first)))
    assert (result.status, result.observed["retries_by_step"]) == ("failed", {"chat": 2})


@pytest.mark.parametrize(
    "build",
    [
        CompletesWithin,
        MaxRetries,
        MaxCostImpact,
        NoRetryStorm,
        lambda value: NoRetryStorm(1, window_seconds=value),
        lambda value: MaxCostImpact(2, baseline_value=value),
        lambda value: MaxCostImpact(2, metric=value),
    ],
)
@pytest.mark.parametrize("value", [True, "3", float("nan"), float("inf"), -1])
def test_bad_values_are_refused(build, value):
    with pytest.raises(ValueError, match="must be"):
        build(value)


@pytest.mark.parametrize(
    "build", [CompletesWithin, MaxCostImpact, lambda zero: NoRetryStorm(1, window_seconds=zero)]
)
def test_zero_is_not_positive(build):
    with pytest.raises(ValueError, match="positive"):
        build(0)
