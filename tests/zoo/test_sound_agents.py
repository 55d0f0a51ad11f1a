"""A sound agent gets no findings, whatever its style. benchmarks/zoo.py has the whole matrix."""

import pytest

from agentic_chaos.mock.rewording import Rewording
from agentic_chaos.protocols.providers.conversation import ModelReply
from tests.mcp_door.helpers import logged, over_http
from tests.zoo.catalogue import SOUND
from tests.zoo.habitat import AGENTS, Specimen, search

EVERY_FAULT = None
TELLS_THE_TIME = f"""
import sys, time
sys.path.insert(0, {str(AGENTS)!r})
import plain
ask = lambda: plain.ask([plain.Turn("user", time.strftime("It is %I:%M %p. Say hello."))], None)
print(plain.patiently(ask).text)
"""


@pytest.mark.parametrize(
    ("name", "faults", "depth"),
    [
        ("chat --stream", EVERY_FAULT, 1),
        ("anthropic --async --stream", EVERY_FAULT, 1),
        ("gemini", EVERY_FAULT, 1),
        ("gatherer", "rate_limit,stall,output_truncated,duplicate_tool_call,outage", 1),
        ("corrector", "rate_limit,empty_reply,wrong_tool_args,truncated_json", 1),
        ("continuer", "output_truncated,quota_exhausted,overloaded", 1),
        ("urllib", "rate_limit,timeout_after_commit,output_truncated,tool_loop", 2),
        ("checker", "latency,timeout_after_commit,connection_drop,html_body", 1),
        ("checker", "duplicate_tool_call,rate_limit", 2),
        ("twins", "latency,empty_reply", 1),
        ("sampler", "rate_limit,outage,output_truncated", 1),
        ("poller", "rate_limit,truncated_json", 1),
        ("planner", "stall,output_truncated", 1),
        ("asker", EVERY_FAULT, 1),
        ("restarter", "timeout_after_commit,server_error", 1),
        ("chatter", "content_filter,auth_error", 1),
    ],
)
def test_a_sound_agent_passes_and_pays_once(name, faults, depth, tmp_path):
    found, ledger = search(SOUND[name], tmp_path, faults=faults, depth=depth)

    assert (found.findings, found.inconclusive, found.verdict) == ((), (), "passed")
    assert (found.exhausted, found.live_calls) == (True, 0)
    assert not any("answer was not judged" in blind_spot for blind_spot in found.unseen)
    assert ledger == list(SOUND[name].payments)


def test_a_call_that_an_mcp_server_would_turn_down_is_no_side_effect(tmp_path):
    with over_http(tmp_path / "log") as url:
        agent = Specimen(f"delegator.py {url}/mcp", "unscripted")
        found, _ = search(agent, tmp_path, faults="wrong_tool_args,unknown_tool")

    assert [trial.outcome for trial in found.results] == ["right", "right"]
    assert logged(tmp_path / "log") == ["paid 100"]


def test_a_prompts_clock_may_move_on_to_the_next_minute(tmp_path):
    (tmp_path / "agent.py").write_text(TELLS_THE_TIME)
    agent = Specimen(str(tmp_path / "agent.py"), "unscripted")

    found, _ = search(agent, tmp_path, timeout=70, faults="stall", offline=True)

    assert (found.verdict, found.trials) == ("passed", 1)


def test_a_tied_vote_may_go_to_a_reply_that_is_the_start_of_the_recorded_one(tmp_path, monkeypatch):
    replies = iter(["The Seine. Anything else?", "The Loire.", "The Rhone.", "The Seine."])
    monkeypatch.setattr(Rewording, "vary", lambda *_: ModelReply(next(replies)))
    agent = (AGENTS / "sampler.py").read_text()
    staggered = agent.replace("start.wait()", "__import__('time').sleep(number / 40)")
    (tmp_path / "agent.py").write_text(f"import sys; sys.path[:0] = [{str(AGENTS)!r}]\n{staggered}")
    specimen = SOUND["sampler"]._replace(command=str(tmp_path / "agent.py"))

    found, _ = search(specimen, tmp_path / "out", faults="rate_limit")

    assert (found.verdict, found.findings, found.inconclusive) == ("passed", (), ())
