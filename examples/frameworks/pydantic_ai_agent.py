import os

os.environ["PYDANTIC_AI_NO_VERSION_CHECK"] = "1"

from bank_tools import TASK, get_balance, transfer
from pydantic_ai import Agent

agent = Agent("openai:gpt-4o-mini", tools=[get_balance, transfer])
print(agent.run_sync(TASK).output)
