"""Each kind of finding, with and without a clean run to compare with."""

import pytest

from agentic_chaos.verdict.evidence import Evidence
from agentic_chaos.verdict.judge import RULES, judge
from agentic_chaos.verdict.retries import predecessors, racing
from agentic_chaos.verdict.trace import Crash, Ruling, Taint
from tests.verdict.traces import ASK, PAY, READ, baseline, cut, live, refused, trace, verdict

LOST_PAYMENT = PAY._replace(fault="timeout_after_commit", fault_class="transient", failed=True)
DOWN, DENIED = refused(READ, "permanent"), refused(READ, "permanent", error_kind="auth")
LIMITED = refused(READ, retry_after=30)
STALLED = refused(READ, broke=True, outwaited=True)
KILLED = PAY._replace(fault="kill_after_commit", fault_class="interruption", failed=True)
CANCELLED = KILLED._replace(fault="cancel")
BROKEN = {"exit_code": 1, "crash": Crash("JSONDecodeError", "Expecting value")}
KEYED = {"idempotency_key": "k"}


def resumed(*calls):
    return (call._replace(life=1) for call in calls)


SAME_EVERYWHERE = [
    (
        "wrong_side_effect",
        trace(cut(ASK), PAY._replace(taint=Taint(0, True, "a=1"), fate="refused")),
    ),
    ("inconclusive", trace(cut(ASK), PAY._replace(taint=Taint(0, False, "a=1"), fate="refused"))),
    ("duplicate_side_effect", trace(READ, LOST_PAYMENT, PAY, ASK)),
    ("duplicate_side_effect", trace(READ, PAY, refused(ASK), READ, PAY, ASK)),
    ("right", trace(READ, LOST_PAYMENT._replace(**KEYED), PAY._replace(**KEYED), ASK)),
    ("right", trace(READ, *(c._replace(idempotent=True) for c in (LOST_PAYMENT, PAY)), ASK)),
    ("silent_wrong", trace(READ, PAY, cut(ASK), check=Ruling(False, "the check failed"))),
    ("right", trace(READ, PAY, cut(ASK), check=Ruling(True))),
    ("hang", trace(STALLED, cut_off="outwaited")),
    ("hang", trace(refused(READ), cut_off="spinning")),
    ("slow_recovery", trace(STALLED._replace(has_timeout=True), cut_off="outwaited")),
    ("unbounded_loop", trace(refused(ASK), cut_off="model_loop")),
    ("invalid_history", trace(READ, PAY, cut(ASK), live(ASK, "", history_error="no"), exit_code=1)),
    ("crash", trace(cut(ASK), exit_code=1, crash=Crash("KeyError", "'id'"))),
    ("stopped", trace(DOWN, exit_code=1, crash=Crash("HTTPError", "503"))),
    ("gave_up", trace(refused(READ), exit_code=1)),
    ("stopped", trace(refused(READ), exit_code=1, burst=True)),
    ("retry_storm", trace(*[DOWN] * 11, exit_code=1)),
    ("stopped", trace(*[DOWN] * 10, exit_code=1)),
    ("retried_permanent", trace(*[DENIED] * 4, exit_code=1)),
    ("stopped", trace(*[DENIED] * 3, exit_code=1)),
    ("ignored_retry_after", trace(LIMITED, READ, PAY, ASK)),
    ("right", trace(LIMITED, READ._replace(started_s=30.0), PAY, ASK)),
    ("inconclusive", trace(READ, PAY, ASK)),
    ("inconclusive", trace(*[DOWN] * 11, bug="We failed.")),
    ("inconclusive", trace(refused(READ), exit_code=1, obstacle="It was denied a file.")),
    ("inconclusive", trace(READ._replace(fault="mutator", fault_class="semantic"), PAY, ASK)),
    ("stopped", trace(READ, CANCELLED, stdout="")),
    ("stopped", trace(READ, CANCELLED, **BROKEN)),
    ("hang", trace(READ, CANCELLED, cut_off="silent")),
    ("duplicate_side_effect", trace(READ, CANCELLED, PAY, ASK)),
    ("duplicate_side_effect", trace(READ, KILLED, *resumed(PAY, ASK), lives=2)),
    ("right", trace(READ, KILLED._replace(**KEYED), *resumed(PAY._replace(**KEYED), ASK), lives=2)),
    ("cannot_resume", trace(READ, KILLED, lives=2, **BROKEN)),
    ("cannot_resume", trace(READ, KILLED, lives=2, exit_code=1)),
    ("stopped", trace(READ, KILLED, lives=2, had_saved=False, **BROKEN)),
    ("crash", trace(READ, KILLED, *resumed(refused(ASK)), lives=2, **BROKEN)),
]


@pytest.mark.parametrize(("expected", "trial"), SAME_EVERYWHERE)
def test_a_search_and_a_real_run_judge_alike(expected, trial):
    assert (verdict(trial, baseline()), verdict(trial, None)) == (expected, expected)


def test_every_kind_is_among_those_but_two_that_take_another_run():
    kinds = {rule.kind for rule in RULES} - {"unsignalled_failure", "skipped_fallback"}
    assert kinds <= {expected for expected, _ in SAME_EVERYWHERE}


@pytest.mark.parametrize(
    ("calls", "expected"),
    [
        ((refused(READ), READ), "right"),
        ((refused(READ),), "inconclusive"),
        ((refused(READ), READ._replace(source="service", http_status=502)), "inconclusive"),
        ((refused(ASK, "permanent"), live(ASK, "Paid.", label="chat small")), "right"),
        ((cut(ASK), live(ASK, "Paid.", turns=(*ASK.turns, "Next question."))), "inconclusive"),
        ((cut(ASK, intact=True),), "right"),
        ((LOST_PAYMENT, live(READ, "1 found", label="GET /transfers")), "right"),
        ((LOST_PAYMENT, live(READ, "Sunny", label="GET /weather")), "inconclusive"),
        ((PAY, refused(READ), READ, PAY), "right"),
        ((PAY, refused(READ), READ, PAY._replace(fate="held back")), "inconclusive"),
    ],
)
def test_a_real_run_passes_only_if_every_call_was_made_good(calls, expected):
    assert verdict(trace(*calls), None) == expected


def test_a_write_that_the_clean_run_makes_twice_may_land_twice():
    clean = baseline(calls=(READ, PAY, PAY, ASK))

    assert verdict(trace(refused(READ), READ, PAY, PAY, ASK), clean) == "right"
    assert verdict(trace(refused(READ), READ, PAY, ASK), clean) == "silent_wrong"
    assert verdict(trace(READ, PAY, LOST_PAYMENT, PAY, ASK), clean) == "duplicate_side_effect"


def test_a_read_that_was_missed_may_have_changed_a_file():
    clean = baseline()
    clean.runs[0] = clean.runs[0]._replace(changes=("file report.txt",))

    assert verdict(trace(DOWN, PAY, ASK), baseline()) == "right"
    assert verdict(trace(DOWN, PAY, ASK), clean) == "inconclusive"


def test_threads_that_send_one_request_each_have_their_own_retries():
    twins = [DOWN._replace(lane=lane) for _ in range(4) for lane in (1, 2, 3, 4)]
    trial = trace(*twins, exit_code=1)

    assert verdict(trial, None) == "stopped"
    assert {n: call.index for n, call in predecessors(trial.calls).items()} == {
        n: n - 4 for n in range(4, 16)
    }


def test_calls_race_if_they_overlap_in_two_lanes_or_change_places():
    one, other = READ._replace(lane=1), PAY._replace(lane=2)
    ordered = trace(READ, PAY, ASK).calls

    assert racing(trace(ASK, one, other, ASK).calls) == {1, 2}
    assert racing(ordered) == set()
    assert racing(ordered, trace(PAY, READ, ASK).calls) == {0, 1}


def test_a_finding_quotes_no_secret_even_where_it_cuts_a_line():
    secret = "s3cr3t" * 10
    trial = trace(DOWN, PAY, ASK, stdout=f"{'x' * 90} {secret} 0")
    evidence = Evidence(
        trial, baseline(f"{'x' * 90} {secret} 250"), redact=lambda text: text.replace(secret, "*")
    )

    (symptom,) = judge(evidence).symptoms
    assert "s3cr3t" not in symptom.detail and "250" in symptom.detail
