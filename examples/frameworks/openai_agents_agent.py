import os

os.environ["OPENAI_AGENTS_DISABLE_TRACING"] = "1"

from agents import Agent, Runner, function_tool
from bank_tools import TASK, get_balance, transfer

tools = [function_tool(get_balance), function_tool(transfer)]
agent = Agent(name="teller", model="gpt-4o-mini", tools=tools)
print(Runner.run_sync(agent, TASK).final_output)
