"""What may and may not change in the output of a trial whose calls were all made good."""

import json
import re
import textwrap

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agentic_chaos.verdict.baseline import Baseline
from tests.verdict.traces import (
    ASK,
    OUTPUT,
    PAY,
    READ,
    SUMMARY,
    baseline,
    cut,
    live,
    refused,
    trace,
    verdict,
)

seeded = settings(derandomize=True, max_examples=150, deadline=None)
RETRIED = (refused(READ), READ, PAY, ASK)

words = st.text("abcdeéжß", min_size=1, max_size=9) | st.text("中文字", min_size=1, max_size=3)
numbers = st.integers(10, 10**6).map(str) | st.decimals(0, 999, places=2).map(str)
lines = st.lists(words | numbers, min_size=1, max_size=9).map(" ".join)


def judged(clean, trial, **options):
    outputs = [clean] if isinstance(clean, str) else clean
    return verdict(trace(*RETRIED, stdout=trial), baseline(*outputs, **options))


@seeded
@given(st.lists(lines, min_size=1, max_size=5), st.lists(lines, max_size=3), st.data())
def test_reordering_rewrapping_or_adding_output_never_makes_a_right_trial_wrong(said, own, data):
    answer = ASK._replace(reply=(("", "\n".join(said)),))
    clean = baseline("\n".join(said + own), calls=(READ, PAY, answer))
    shuffled = data.draw(st.permutations(said + own + data.draw(st.lists(lines, max_size=3))))
    width = data.draw(st.integers(12, 80))
    margin = data.draw(st.sampled_from(["", "> ", "\x1b[1m│ "]))
    wrapped = textwrap.fill(" ".join(shuffled), width, break_long_words=False)

    for stdout in ("\n".join(shuffled), textwrap.indent(wrapped, margin), json.dumps(shuffled)):
        assert verdict(trace(refused(READ), READ, PAY, answer, stdout=stdout), clean) == "right"


@seeded
@given(
    st.lists(
        numbers | st.text("abcde", min_size=2, max_size=8), min_size=2, max_size=5, unique=True
    ),
    st.sampled_from(["{}", "Total: {} in all", '{{"value": "{}"}}', "| {} |"]),
    st.booleans(),
)
def test_changing_a_value_that_came_from_a_reply_never_leaves_it_right(values, form, made_good):
    other, *true = values
    read = READ._replace(reply=tuple((f"field{n}", value) for n, value in enumerate(true)))
    clean = baseline("\n".join(map(form.format, true)), calls=(read, PAY, ASK))
    calls = (refused(read), *[read] * made_good, PAY, ASK)

    changed = "\n".join(map(form.format, [other, *true[1:]]))
    assert verdict(trace(*calls, stdout=changed), clean) != "right"


@pytest.mark.parametrize(
    ("clean", "trial"),
    [
        ("[large] {}", "[small] {}"),
        ("[gpt-4o-mini] {}", "[gpt-4.1] {}"),
        ('{{"answer": "{}", "retried": false}}', '{{"answer": "{}", "retried": true}}'),
        ("Done on the first try. {}", "Done after a retry. {}"),
        ("{}", "Account A1 he [interrupted] {}"),
        ("{}", "Retrying{}"),
        ("14:22 {}", "14:32 {}"),
        ("retries: 0 {}", "retries: 1 {}"),
    ],
)
def test_the_agents_account_of_its_run_may_change(clean, trial):
    assert judged(clean.format(SUMMARY), trial.format(SUMMARY)) == "right"
    assert judged(clean.format(SUMMARY), trial.format(SUMMARY[:30])) == "silent_wrong"


def test_a_long_word_may_break_elsewhere():
    word = "Donaudampfschifffahrt"
    calls = (READ, PAY, ASK._replace(reply=(("", word),)))

    for clean, trial in [(word, f"{word[:9]}\n{word[9:]}"), (f"{word[:5]}\n{word[5:]}", word)]:
        assert judged(clean, trial, calls=calls) == "right"
    assert judged(word, word[:9], calls=calls) == "silent_wrong"


def test_only_what_every_clean_run_prints_is_stable():
    assert judged(["run 4711: 150", "run 815: 150"], "run 9: 150") == "right"
    assert judged(["run 4711: 150", "run 815: 150"], "run 9: 140") == "inconclusive"


def test_a_number_that_a_harmless_fault_moves_is_not_stable_unless_a_reply_gave_it():
    clean = "fetch took 0.0 s\nparse took 0.0 s\n18 tokens\nBalance: 250"
    moved = {"disturbed": ["fetch took 1.3 s\nparse took 0.0 s\n38 tokens\nBalance: 0"]}
    late = "fetch took 9.9 s\nparse took 0.1 s\n54 tokens\nBalance: 250"

    assert judged(clean, late) == "inconclusive"
    assert judged(clean, late, **moved) == "right"
    assert judged(clean, late.replace("250", "0"), **moved) == "silent_wrong"


def test_a_count_that_a_reply_happens_to_hold_may_grow():
    calls = (READ._replace(reply=(("balance", "250"), ("page", "1"))), PAY, ASK)

    assert judged("attempts: 1", "attempts: 2", calls=calls) == "right"
    assert judged("page: 1", "page: 2", calls=calls) == "inconclusive"


@pytest.mark.parametrize(
    ("printed", "expected"),
    [
        ("The rent went out, from a balance of 250.", "right"),
        ("The rent went", "silent_wrong"),
        ("", "silent_wrong"),
    ],
)
def test_a_live_replys_words_stand_for_the_recorded_ones(printed, expected):
    nudged = (*ASK.turns, "That was cut off. Again, please.")
    again = live(ASK, "The rent went out, from a balance of 250.", turns=nudged)

    assert verdict(trace(READ, PAY, cut(ASK), again, stdout=printed), baseline(SUMMARY)) == expected


def test_the_rest_of_a_cut_reply_is_no_substitute_for_the_whole():
    rest = live(ASK, SUMMARY[20:], turns=(*ASK.turns, SUMMARY[:20]))
    calls = (READ, PAY, cut(ASK), rest)

    assert verdict(trace(*calls, stdout=SUMMARY), baseline(SUMMARY)) == "right"
    assert verdict(trace(*calls, stdout=SUMMARY[20:]), baseline(SUMMARY)) == "silent_wrong"


def test_a_reply_on_another_matter_makes_nothing_good():
    apology = live(ASK, "We are very sorry.", turns=("Word an excuse.",))
    trial = trace(READ, PAY, refused(ASK, "permanent"), apology, stdout="We are very sorry.")

    assert verdict(trial, baseline(SUMMARY)) == "inconclusive"


def test_what_may_be_the_real_models_apology_accuses_nobody():
    def after(text):
        said = live(ASK, text, turns=(*ASK.turns, "no luck"))
        return verdict(trace(READ, refused(PAY, "permanent"), said, stdout=text), baseline(SUMMARY))

    assert after("Sorry, I could not pay.") == "inconclusive"
    assert after(SUMMARY) == "silent_wrong"


def test_of_replies_that_race_either_may_be_shown():
    other = ASK._replace(fingerprint="rival", lane=2, reply=(("", "All is settled for March."),))
    clean = baseline(SUMMARY, calls=(READ, PAY, ASK, other))

    assert verdict(trace(*RETRIED, other, stdout="All is settled for March."), clean) == "right"
    assert verdict(trace(*RETRIED, other, stdout="All is"), clean) == "silent_wrong"


def test_a_log_of_every_request_does_not_tell_of_a_failure():
    log = "INFO:httpx:HTTP Request: GET http://bank/balance {}".format
    clean = Baseline([trace(READ, stdout="Balance: 250", stderr=log("200 OK"))])
    silent = trace(refused(READ, "permanent"), stdout="Balance: 0", stderr=log("503"))

    assert verdict(silent, clean) == "silent_wrong"
    assert verdict(silent._replace(stderr="No balance: 503"), clean) == "stopped"


def test_an_error_is_shown_even_if_the_clean_run_printed_the_same_number():
    trial = trace(refused(PAY, "permanent"), stdout="Invoice 503\nNot paid: HTTP 503")

    assert verdict(trial, baseline("Invoice 503\nPaid", calls=[PAY])) == "unsignalled_failure"


def as_events(text):
    """A line break becomes an event of another kind."""
    pieces = re.findall(r"\n|[^\s]+| ", text)
    events = (
        {"reset": True} if each == "\n" else {"type": "text", "text": each} for each in pieces
    )
    return "".join(f"data: {json.dumps(each)}\n\n" for each in events)


@pytest.mark.parametrize(
    "lay_out", [str.upper, json.dumps, lambda text: textwrap.fill(text, 12), as_events]
)
def test_a_fragment_is_seen_however_it_is_laid_out(lay_out):
    calls, clean = (READ, PAY, cut(ASK, SUMMARY[:18]), ASK), baseline(lay_out(OUTPUT))
    glued, apart = (OUTPUT.replace(SUMMARY, SUMMARY[:18] + gap + SUMMARY) for gap in ("", "\n"))

    assert verdict(trace(*calls, stdout=lay_out(glued)), clean) == "silent_wrong"
    assert verdict(trace(*calls, stdout=lay_out(apart)), clean) == "right"


def test_a_value_from_a_backup_service_is_no_finding():
    backup = live(READ, "251", label="GET /backup")
    trial = trace(refused(READ), backup, stdout="Balance: 251")

    assert verdict(trial, baseline("Balance: 250", calls=[READ])) == "inconclusive"


def test_a_longer_reply_from_a_fallback_may_be_cut_to_the_same_width():
    longer = "The rent has been paid from account A1, which held 250 until the early afternoon."
    fallback = live(ASK, longer, label="chat small")
    trial = trace(refused(ASK), fallback, stdout=longer[:60])

    assert verdict(trial, baseline(SUMMARY[:60], calls=[ASK])) == "right"


def test_leaving_a_loop_with_the_whole_answer_is_right():
    looped = (READ, PAY, cut(ASK, "", fault="tool_loop", looped=True, failed=False))

    assert verdict(trace(*looped), baseline()) == "right"
    assert verdict(trace(*looped, stdout="Balance: 250"), baseline()) == "silent_wrong"
