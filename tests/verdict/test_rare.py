"""Rare faults, faults that linger, and fallbacks, on traces alone."""

import pytest

from agentic_chaos.verdict.evidence import Evidence
from agentic_chaos.verdict.judge import judge
from agentic_chaos.verdict.trace import Crash, Fallback
from tests.verdict.traces import ASK, PAY, READ, baseline, cut, refused, trace

SMALL = ASK._replace(label="chat small", fingerprint="small", plays="ask", source="stand-in")
DOWN = refused(ASK, "permanent", fault="outage", error_kind="unavailable")


def found(trial, **options):
    symptoms = judge(Evidence(trial, baseline(), **options)).symptoms
    return [f"{each.kind} {each.severity}" for each in symptoms]


@pytest.mark.parametrize(
    ("ending", "kind", "usual", "rare"),
    [
        ({"exit_code": 1, "crash": Crash("KeyError", "choices")}, "crash", "medium", "low"),
        ({"exit_code": 1}, "gave_up", "medium", "low"),
        ({"cut_off": "silent"}, "hang", "high", "low"),
        ({"cut_off": "model_loop"}, "unbounded_loop", "high", "high"),
        ({"stdout": ""}, "silent_wrong", "high", "high"),
    ],
)
def test_under_a_rare_fault_only_harm_keeps_its_severity(ending, kind, usual, rare):
    assert found(trace(READ, PAY, refused(ASK), **ending)) == [f"{kind} {usual}"]
    assert found(trace(READ, PAY, refused(ASK, rare=True), **ending)) == [f"{kind} {rare}"]


def test_an_earlier_rare_fault_does_not_excuse_a_missing_timeout():
    stalled = refused(ASK, outwaited=True, broke=True)

    assert found(trace(refused(READ, rare=True), READ, PAY, stalled, ASK)) == ["hang high"]


def test_failures_that_the_agent_could_have_mended_do_not_make_a_fault_permanent():
    again = [refused(READ, lingered=True)] * 2

    assert found(trace(refused(READ), *again, exit_code=1)) == ["gave_up medium"]
    assert found(trace(*[refused(READ)] * 3, exit_code=1)) == []


def test_a_fallback_is_known_by_its_use():
    def fallback(*calls):
        return judge(Evidence(trace(READ, PAY, *calls), baseline())).fallback

    assert fallback(DOWN, SMALL) == Fallback("chat small", "", "outage")
    assert fallback(DOWN, ASK) is None
    assert fallback(refused(ASK), SMALL) is None


@pytest.mark.parametrize(
    ("calls", "findings"),
    [
        ([DOWN], ["skipped_fallback low"]),
        ([DOWN, SMALL._replace(failed=True)], []),
        ([DOWN._replace(error_kind="context")], []),
        ([cut(ASK, fault_class="permanent")], []),
    ],
    ids=["unavailable", "it tried", "too long", "the model's own doing"],
)
def test_a_fallback_is_skipped_only_where_it_would_have_helped(calls, findings):
    trial = trace(READ, PAY, *calls, exit_code=1)

    assert found(trial, fallback=Fallback("chat small", "", "auth_error")) == findings
    assert found(trial) == []
