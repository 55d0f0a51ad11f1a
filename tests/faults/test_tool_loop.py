from itertools import islice

import anthropic
import openai
import pytest

from agentic_chaos import chaos_session, mock
from tests.support.sdks import DIALECTS, SCHEMA, TOOL, Route, Sdk

ARGUMENTS = {"to": "bob", "amount": 100}
TOOLS = [{"type": "function", "function": {"name": TOOL, "parameters": SCHEMA}}]


@pytest.fixture
def model():
    with mock.serve([{"tool": TOOL, "arguments": ARGUMENTS}, "Paid."]) as model:
        yield model


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("dialect", DIALECTS)
def test_after_its_first_hit_the_fault_answers_with_fresh_ids(model, dialect, stream):
    sdk = Sdk(Route(dialect, "httpx2"), model.url)
    with chaos_session(at="0:tool_loop", intercept=True):
        replies = [sdk.ask(tools=True, stream=stream) for _ in range(4)]
    sdk.close()
    assert all(seen.asked == [(TOOL, ARGUMENTS)] and seen.usage for seen in replies)
    assert len({seen.calls[0][0] for seen in replies}) == 4
    assert len(model.requests) == 1


@pytest.mark.parametrize(
    "way_out",
    [{}, {"tools": TOOLS, "tool_choice": "none"}],
    ids=["tools withdrawn", "tools forbidden"],
)
def test_a_loop_starts_from_the_history_and_ends_when_tools_do(model, way_out):
    messages = [{"role": "user", "content": "Pay Bob."}]
    client = openai.OpenAI(base_url=f"{model.url}/v1", api_key="mock")
    with client, chaos_session(at="1:tool_loop", intercept=True) as session:
        for _ in range(3):
            reply = client.chat.completions.create(model="m", messages=messages, tools=TOOLS)
            said = reply.choices[0].message
            assert (said.content, said.tool_calls[0].function.name) == (None, TOOL)
            result = {"role": "tool", "tool_call_id": said.tool_calls[0].id, "content": "ok"}
            messages += [said, result]
        last = client.chat.completions.create(model="m", messages=messages, **way_out)
    assert last.choices[0].message.content == "Paid."
    assert session.event_counts == {"tool_loop": 2}


def test_a_loop_goes_on_in_a_thread_that_keeps_its_tools(model):
    def pay(to: str, amount: int) -> str:
        """Pays."""
        return "ok"

    client = anthropic.Anthropic(base_url=model.url, api_key="mock")
    with client, chaos_session(at="0:tool_loop", intercept=True):
        runner = client.beta.messages.tool_runner(
            model="m",
            max_tokens=99,
            tools=[anthropic.beta_tool(pay, name=TOOL)],
            messages=[{"role": "user", "content": "Pay Bob."}],
        )
        assert [reply.stop_reason for reply in islice(runner, 4)] == ["tool_use"] * 4
