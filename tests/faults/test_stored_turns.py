"""An agent that leaves its history with the provider is held to the replies that it got."""

import anthropic
import openai
import pytest
from google import genai

from agentic_chaos import mock
from agentic_chaos.chaos.engine import WireEngine
from agentic_chaos.chaos.fault_plan import FaultPlan
from agentic_chaos.intercept.attaching import intercepting
from tests.support.sdks import SCHEMA, TOOL


def on_responses(url):
    client = openai.OpenAI(base_url=f"{url}/v1", api_key="mock", max_retries=0)
    options = {"model": "m", "tools": [{"type": "function", "name": TOOL, "parameters": SCHEMA}]}
    reply = client.responses.create(input="Pay Bob 100.", **options)
    while True:
        calls = [item.call_id for item in reply.output if item.type == "function_call"]
        yield len(calls), reply.output_text
        results = [{"type": "function_call_output", "call_id": c, "output": "ok"} for c in calls]
        options["previous_response_id"] = reply.id
        reply = client.responses.create(input=results or "Go on.", **options)


def on_anthropic_threads(url):
    client = anthropic.Anthropic(base_url=url, api_key="mock", max_retries=0)
    options = {"model": "m", "max_tokens": 99, "tools": [{"name": TOOL, "input_schema": SCHEMA}]}
    thread, content = {"type": "create"}, "Pay Bob 100."
    while True:
        said = [{"role": "user", "content": content}]
        reply = client.beta.messages.create(messages=said, thread=thread, **options)
        calls = [block.id for block in reply.content if block.type == "tool_use"]
        yield len(calls), "".join(block.text for block in reply.content if block.type == "text")
        results = [{"type": "tool_result", "tool_use_id": c, "content": "ok"} for c in calls]
        thread = {"type": "continue", "previous_message_id": reply.id}
        content = results or "Go on."


def on_interactions(url):
    client = genai.Client(api_key="mock", http_options={"base_url": url})
    options = {"model": "m", "tools": [{"type": "function", "name": TOOL, "parameters": SCHEMA}]}
    reply = client.interactions.create(input="Pay Bob 100.", **options)
    while True:
        calls = [step.id for step in reply.steps if step.type == "function_call"]
        yield len(calls), reply.output_text
        results = [{"type": "function_result", "call_id": c, "result": "ok"} for c in calls]
        options["previous_interaction_id"] = reply.id
        reply = client.interactions.create(input=results or "Go on.", **options)


AGENTS = [on_responses, on_anthropic_threads, on_interactions]


@pytest.mark.parametrize("agent", AGENTS)
@pytest.mark.parametrize(
    ("faults", "calls"),
    [
        ([], [1]),
        (["duplicate_tool_call"], [2]),
        (["empty_reply", "empty_reply"], [0, 0, 1]),
    ],
)
def test_the_conversation_goes_on_from_an_edited_reply(agent, faults, calls):
    at = ",".join(f"{index}:{name}" for index, name in enumerate(faults))
    engine = WireEngine((FaultPlan.of(at=at) if at else FaultPlan()).session())
    with mock.serve() as model, intercepting(engine):
        replies = agent(model.url)
        assert [next(replies)[0] for _ in calls] == calls
        assert next(replies) == (0, "The task is done: transfer returned ok.")
