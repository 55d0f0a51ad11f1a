import asyncio

from autogen_agentchat.agents import AssistantAgent
from autogen_ext.models.openai import OpenAIChatCompletionClient
from bank_tools import TASK, get_balance, transfer

model = OpenAIChatCompletionClient(model="gpt-4o-mini")
agent = AssistantAgent("teller", model, tools=[get_balance, transfer], max_tool_iterations=10)
print(asyncio.run(agent.run(task=TASK)).messages[-1].to_text())
