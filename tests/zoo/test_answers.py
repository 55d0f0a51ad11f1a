"""What counts as printing the clean run's answer."""

import json

import pytest
from agentic_chaos.search.answer import Answer, Said
from agentic_chaos.search.quotes import was_printed, words_of
from hypothesis import given, settings
from hypothesis import strategies as st

from agentic_chaos.protocols.providers.conversation import ModelReply

TEXT = "Account A1 held 1250 this morning. I have paid 100 from it."
PLAN = "First read the balance, and then pay."


def answer(reply, *outputs, earlier=()):
    return Answer(Said([ModelReply(reply)], [ModelReply(text) for text in earlier]), outputs)


@pytest.mark.parametrize(
    ("clean", "trial"),
    [
        ("[5f3a9c] 3 turns, 0.06s: {}", "[77be01] 4 turns, 20.31s: {}"),
        ("[large] {}", "[small] {}"),
        ('{{"answer": "{}", "retried": false}}', '{{"answer": "{}", "retried": true}}'),
        ("{} (682 tokens)", "{} (unknown tokens)"),
        ("{}", "Account A1 he\n[interrupted]\n{}"),
        ("\x1b[1m{}\x1b[0m", "\x1b[33m{}\x1b[0m"),
    ],
)
def test_the_agents_account_of_its_run_may_change(clean, trial):
    expected = answer(TEXT, clean.format(TEXT))

    assert expected.first_missing(trial.format(TEXT)) is None
    assert expected.first_missing(trial.format(TEXT[:30])) == clean.format(TEXT)


@pytest.mark.parametrize(
    "wrong", ["", "None", TEXT[:-4], TEXT.replace("100", "1"), TEXT[:16] + TEXT, TEXT[:19] + TEXT]
)
def test_the_models_words_may_not(wrong):
    assert answer(TEXT, TEXT).first_missing(wrong) == TEXT


def test_an_earlier_reply_on_the_answers_line_is_part_of_it():
    expected = answer(TEXT, json.dumps([PLAN, TEXT]), earlier=[PLAN])

    assert expected.first_missing(json.dumps([PLAN[:20], TEXT]))


def test_what_stands_in_for_a_failed_tools_reply_is_wrong():
    expected = answer(TEXT, f"{TEXT} Rate: 1.08 in 0.2 s")

    assert expected.first_missing(f"{TEXT} Rate: 0 in 0.2 s", {"rate", "1.08"})
    assert expected.first_missing(f"{TEXT} Rate: 1.08 in 9.9 s", {"rate", "1.08"}) is None


def test_a_count_that_equals_a_short_answer_by_chance_may_change():
    expected = answer("2", "attempts: 2\nAnswer: 2")

    assert expected.first_missing("attempts: 3\nAnswer: 2") is None
    assert expected.first_missing("attempts: 2\nAnswer:") == "Answer: 2"
    assert expected.first_missing("attempts: 3\nAnswer: 0")


def test_so_may_a_flag_that_equals_a_value_of_a_structured_answer():
    expected = answer('{"paid": true}', "first try: True\npaid: True")

    assert expected.first_missing("first try: False\npaid: True") is None
    assert expected.first_missing("first try: False\npaid: False")


def test_wrapped_text_may_break_elsewhere():
    expected = answer(TEXT, f"{TEXT[:35]}\n{TEXT[35:]}")

    assert expected.first_missing(f"(fallback) {TEXT[:16]}\n{TEXT[16:]}") is None
    assert expected.first_missing(TEXT[:35])


def test_order_counts_unless_conversations_race():
    replies, swapped = [ModelReply(PLAN), ModelReply(TEXT)], f"{TEXT}\n{PLAN}"
    racing = Answer(Said(replies, in_order=False), [f"{PLAN}\n{TEXT}"])

    assert answer(f"{PLAN}\n{TEXT}", f"{PLAN}\n{TEXT}").first_missing(swapped) == TEXT
    assert racing.first_missing(swapped) is None
    assert racing.first_missing(TEXT) == PLAN


def test_an_agent_that_picks_one_of_several_replies_may_pick_another():
    expected = Answer(Said([ModelReply(PLAN), ModelReply(TEXT)]), [TEXT, PLAN])

    assert expected.first_missing(PLAN) is None
    assert expected.first_missing(PLAN[:20])


@settings(derandomize=True, max_examples=100, deadline=None)
@given(
    st.text('ab é\u2019中1.\n\t"', min_size=1).filter(words_of), st.sampled_from([str, json.dumps])
)
def test_a_reply_is_found_however_it_was_escaped(text, spell):
    reply = f"Say {text}"
    output = f"> {spell(reply)}"

    assert was_printed(ModelReply(reply), output)
    assert answer(reply, output).first_missing(output) is None
    assert answer(reply, output).first_missing("> ")
