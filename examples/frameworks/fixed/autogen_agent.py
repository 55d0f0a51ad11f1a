import asyncio

from autogen_agentchat.agents import AssistantAgent
from autogen_agentchat.messages import TextMessage
from autogen_ext.models.openai import OpenAIChatCompletionClient
from safe_tools import TASK, done_or_exit, get_balance, transfer
from whole_replies import checking_http_client

model = OpenAIChatCompletionClient(
    model="gpt-4o-mini", timeout=30, http_client=checking_http_client()
)
agent = AssistantAgent("teller", model, tools=[get_balance, transfer], max_tool_iterations=10)
with done_or_exit():
    last = asyncio.run(agent.run(task=TASK)).messages[-1]
    if not isinstance(last, TextMessage):  # At its limit, AutoGen returns the last tool result.
        raise RuntimeError("The model never answered.")
    print(last.content)
