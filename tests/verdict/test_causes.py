"""One fix is one cause, and its advice fits the fault, the call and the library."""

import pytest

from agentic_chaos.verdict.evidence import Evidence
from agentic_chaos.verdict.judge import judge
from agentic_chaos.verdict.library_advice import tip_for
from agentic_chaos.verdict.trace import Crash
from tests.verdict.traces import ASK, PAY, READ, baseline, cut, refused, trace

LANGGRAPH = ("httpx", "openai", "langchain_openai", "langchain_core", "langgraph")
WITH_CLAUDE = ("httpx", "anthropic", "langchain_anthropic", "langchain_core", "langgraph")
BY_HAND = ASK._replace(origin="agent.py:9")
FRAMED = BY_HAND._replace(via=LANGGRAPH)
LOST = PAY._replace(fault="timeout_after_commit", fault_class="transient", failed=True, broke=True)


def symptom(kind, *calls, **ending):
    symptoms = judge(Evidence(trace(*calls, **ending), baseline())).symptoms
    (found,) = (each for each in symptoms if each.kind == kind)
    return found


def crash(hit, error="KeyError", line="agent.py:9"):
    return symptom("crash", hit, exit_code=1, crash=Crash(error, "", (line,)))


def test_three_troubles_that_come_out_of_one_line_of_a_framework_are_three_causes():
    hits = refused(FRAMED), cut(FRAMED, changed=("name",)), cut(FRAMED, fault="html_body")

    found = [crash(hit) for hit in hits]

    assert {each.where for each in found} == {"agent.py:9"}
    assert len({each.cause for each in found}) == len({each.advice for each in found}) == 3


def test_bad_arguments_are_one_cause_whichever_line_trips_on_them():
    hit = cut(BY_HAND, changed=("arguments",))

    one, other = crash(hit, "KeyError", "agent.py:20"), crash(hit, "TypeError", "agent.py:30")

    assert one.cause == other.cause and one.variant != other.variant


def test_two_lines_that_each_make_a_call_unguarded_are_two_causes():
    one, other = (refused(READ._replace(origin=line)) for line in ("agent.py:3", "agent.py:4"))

    assert crash(one).cause != crash(other).cause


@pytest.mark.parametrize("origin", ["agent.py:9", ""])
def test_the_calls_of_a_loop_have_one_cause(origin):
    reads = (READ._replace(origin=origin, label=f"GET /orders/{n}") for n in (1, 2))

    assert len({crash(refused(each)).cause for each in reads}) == 1


@pytest.mark.parametrize(("via", "causes"), [((), 1), (("urllib3", "requests"), 1), (LANGGRAPH, 2)])
def test_one_helper_needs_one_timeout_and_a_framework_one_for_each_client(via, causes):
    calls = (each._replace(origin="agent.py:9", via=via) for each in (ASK, READ))

    found = {symptom("hang", refused(each, broke=True, outwaited=True)).cause for each in calls}

    assert len(found) == causes


def test_one_key_turns_a_repeat_away_whoever_sends_it():
    by_code = symptom("duplicate_side_effect", READ, LOST, PAY, ASK)
    by_model = symptom("duplicate_side_effect", READ, LOST, ASK, PAY)

    assert by_code.cause == by_model.cause and by_code.variant != by_model.variant
    assert (by_code.indirect, by_model.indirect) == (False, True)
    assert "--read-only" in by_code.advice


def test_a_key_that_changes_is_told_so():
    first, again = LOST._replace(idempotency_key="a"), PAY._replace(idempotency_key="b")

    assert "another idempotency key" in symptom("duplicate_side_effect", first, again).advice


@pytest.mark.parametrize("kind", ["crash", "gave_up"])
@pytest.mark.parametrize(
    ("hit", "is_safe"),
    [(refused(READ), True), (LOST, False), (LOST._replace(idempotency_key="k"), True)],
)
def test_only_a_call_that_is_safe_to_repeat_is_to_be_retried(kind, hit, is_safe):
    error = Crash("TimeoutError", "") if kind == "crash" else None

    found = symptom(kind, hit, exit_code=1, crash=error)

    assert ("try again" in found.advice) == is_safe
    assert ("may still have landed" in found.advice) != is_safe
    assert is_safe or "retry would do" not in found.detail


@pytest.mark.parametrize(
    ("kind", "fault", "call", "via", "words"),
    [
        ("hang", "stall", ASK, LANGGRAPH, "ChatOpenAI"),
        ("hang", "stall", ASK, WITH_CLAUDE, "ChatAnthropic"),
        ("hang", "stall", READ, ("urllib3", "requests"), "requests has none"),
        ("hang", "stall", READ, ("httpx", "mcp", "langgraph"), "read_timeout_seconds"),
        ("slow_recovery", "stall", READ, ("mcp", "pydantic_ai"), None),
        ("duplicate_side_effect", "overloaded", ASK, ("litellm", "crewai"), "max_retry_limit=0"),
        ("duplicate_side_effect", "duplicate_tool_call", ASK, ("crewai",), None),
        ("retry_storm", "outage", ASK, ("httpx", "openai"), "max_retries=0"),
        ("retry_storm", "outage", ASK, ("httpx", "openai", "unheard_of"), None),
        ("retry_storm", "outage", ASK, (), None),
        ("retry_storm", "outage", ASK, ("npm:node", "npm:openai"), "maxRetries: 0"),
        ("retry_storm", "outage", READ, ("npm:node",), None),
        ("hang", "stall", READ, ("npm:node",), "AbortSignal"),
        ("slow_recovery", "stall", ASK, ("npm:node", "npm:@langchain/core"), "timeout: 30_000"),
    ],
)
def test_a_tip_is_for_the_library_that_made_the_call(kind, fault, call, via, words):
    hit = call._replace(fault=fault, via=via)

    tip = tip_for(kind, hit, [hit], indirect=False)

    assert words in tip if words else not tip


def test_a_framework_is_blamed_only_for_a_repeat_that_the_model_asked_for():
    asking = ASK._replace(via=("httpx", "openai", "agents"))

    by_model = symptom("duplicate_side_effect", asking, LOST, asking._replace(fingerprint="2"), PAY)
    by_code = symptom("duplicate_side_effect", asking, LOST, PAY)

    assert "framework hands" in by_model.advice and "framework" not in by_code.advice


def test_a_start_that_fails_on_what_was_saved_is_one_cause_wherever_it_was_killed():
    killed = {"fault": "kill", "fault_class": "interruption", "failed": True, "broke": True}
    hits = (READ._replace(origin=line, **killed) for line in ("agent.py:3", "agent.py:4"))
    ending = {"exit_code": 1, "lives": 2, "crash": Crash("FileExistsError", "", ("agent.py:1",))}

    assert len({symptom("cannot_resume", hit, **ending).cause for hit in hits}) == 1
