"""After a fault, a stand-in answers what the recording lacks, as the recorded model would."""

import os
import sys
import uuid
from pathlib import Path
from unittest.mock import patch

import pytest

import agentic_chaos
from agentic_chaos.protocols.classify import Classifier
from agentic_chaos.protocols.json_data import json_response
from agentic_chaos.protocols.providers.conversation import ModelReply, ToolCall
from agentic_chaos.recording.stand_in.believing import shows_failure
from agentic_chaos.verdict.trace import TracedCall
from tests.support.loopback import serving

AGENTS = str(Path(__file__).with_name("agents.py"))
ANSWER = "It holds 1250 euros today."
SAYS = {
    "headline": "Lighthouse keeper rescues seventeen sailors",
    "story": "One stormy night the keeper of the old lighthouse rescued seventeen sailors.",
    "JSON": '{"account": "A1", "opened": "1999", "owner": "Henrietta Lacey"}',
    "river": "The Loire is a long one.",
    "town": "Try Nantes, on its banks.",
    "Explain": "The bank is resting.",
}


def respond(request):
    call = Classifier().classify(request)
    if request.url.endswith("/branches"):
        return json_response(200, {"towns": ["Nantes", "Tours"]})
    if request.url.endswith("/missing"):
        return json_response(404, {"detail": "Which account?"})
    if call.dialect is None:
        return json_response(200, {"balance": 1250})
    turns = call.dialect.turns(call.json)
    text = next((text for word, text in SAYS.items() if word in turns[-1].text), ANSWER)
    if "Action:" in turns[0].text:
        text = f"Final Answer: {ANSWER}" if b"1250" in call.body else "Action: look up A1"
    reply = ModelReply(text)
    if call.dialect.tools(call.json) and b"1250" not in call.body:
        reply = ModelReply("", (ToolCall(uuid.uuid4().hex, "balance", '{"account": "A1"}'),))
    return call.dialect.write(reply, call.json, model="m", streamed=False)


@pytest.fixture
def search(tmp_path, monkeypatch):
    with serving(respond) as server:
        monkeypatch.setenv("URL", server.url)

        def search(agent, faults, **options):
            command = [sys.executable, AGENTS, agent]
            found = agentic_chaos.explore(command, faults=faults, out=tmp_path, **options)
            assert len(server.requests) == len(found.calls) + found.live_calls, found.reason
            return found

        yield search


def outcomes(found):
    return {
        trial.schedule: " ".join(each.kind for each in trial.findings) or trial.outcome
        for trial in found.results
    }


RETRIED_THEN_GIVEN_UP = {"1:html_body": "right", "1:outage": "stopped"}


@pytest.mark.parametrize(
    ("agent", "expected"),
    [
        ("converse", RETRIED_THEN_GIVEN_UP | {"0:wrong_tool_args": "right"}),
        ("scratchpad", RETRIED_THEN_GIVEN_UP),
        ("acts_in_text", RETRIED_THEN_GIVEN_UP),
        ("stores", RETRIED_THEN_GIVEN_UP | {"0:duplicate_tool_call": "right"}),
        ("warns_and_goes_on", {"1:outage": "stopped"}),
        ("swallows", {"1:outage": "silent_wrong"}),
        ("says_there_is_none", {"1:server_error": "silent_wrong"}),
        ("looks_up_first", {"0:outage": "stopped", "0:server_error": "gave_up"}),
        ("passes_on_a_cut_text", {"0:output_truncated": "silent_wrong"}),
        ("has_it_repaired", {"0:output_truncated": "right"}),
        ("continues", {"0:output_truncated": "right"}),
        ("asks_for_all_of_it", {"0:output_truncated": "right"}),
        ("falls_back", {"0:outage": "right", "2:outage": "right"}),
        ("shortens", {"1:context_length": "right", "2:context_length": "right"}),
        ("chats", {"0:server_error": "gave_up", "1:server_error": "gave_up"}),
        ("keeps_the_head", {"1:huge_tool_result": "right"}),
        ("keeps_the_tail", {"1:huge_tool_result": "inconclusive"}),
        ("floods", {"1:server_error": "crash"}),
        ("leaves_calls_unanswered", {"0:duplicate_tool_call": "invalid_history crash"}),
        ("stores_and_skips", {"0:unknown_tool": "invalid_history crash"}),
        ("sends_empty_turns", {"1:server_error": "right"}),
        ("refreshes_its_token", {"1:server_error": "right"}),
        ("refreshes_and_guesses", {"1:server_error": "silent_wrong"}),
    ],
)
def test_it_plays_the_models_part_with_no_live_call(search, agent, expected):
    found = search(agent, {schedule.partition(":")[2] for schedule in expected})

    assert {name: outcomes(found)[name] for name in expected} == expected, found.inconclusive
    assert found.live_calls == 0


def test_little_padding_goes_to_the_real_model(search):
    found = search("sums_up_in_parts", "huge_tool_result")

    assert "64 KiB of padding" in found.inconclusive[0].reason
    assert found.live_calls == 1


@pytest.mark.parametrize(
    ("got", "shows"), [('{"status": "previewed"}', False), ("dry_run: give a boolean", True)]
)
def test_a_tool_that_ran_on_a_misread_value_has_reported_no_failure(got, shows):
    retyped = TracedCall(0, "model", "chat m", "f", retyped=True)
    assert shows_failure('{"status": "shipped"}', got, [retyped]) == shows


def test_a_check_does_not_pass_on_an_answer_that_the_model_could_not_have_given(search):
    (finding,) = search("swallows", "html_body", expect="1250").findings[:1]

    assert 'gave the model "{"balance": 0}" in place of "{"balance": 1250}"' in finding.detail


@pytest.mark.parametrize(
    ("agent", "outcome"),
    [("reads_another_page", "inconclusive"), ("reads_a_missing_page", "right")],
)
def test_a_good_answer_to_the_wrong_question_is_not_asked_for_again(agent, outcome, tmp_path):
    with serving(respond) as server, patch.dict(os.environ, URL=server.url):
        command = [sys.executable, AGENTS, agent]
        found = agentic_chaos.explore(command, faults="wrong_tool_args", out=tmp_path)

    assert outcomes(found) == {"0:wrong_tool_args": outcome}


def test_only_what_belongs_to_no_conversation_goes_to_the_real_model(search):
    found = search("asks_for_advice", "outage")

    assert (outcomes(found), found.live_calls) == ({"0:outage": "stopped"}, 1)


def test_live_asks_the_real_model_and_agrees(search):
    found = search("converse", "html_body", live=True)

    assert (outcomes(found)["1:html_body"], found.live_calls) == ("right", 1)
