import os

os.environ["OPENAI_AGENTS_DISABLE_TRACING"] = "1"

from agents import Agent, Runner, function_tool, set_default_openai_client
from openai import AsyncOpenAI
from safe_tools import TASK, done_or_exit, get_balance, transfer
from whole_replies import checking_http_client

set_default_openai_client(AsyncOpenAI(timeout=30, http_client=checking_http_client()))
tools = [function_tool(get_balance), function_tool(transfer)]
agent = Agent(name="teller", model="gpt-4o-mini", tools=tools)
with done_or_exit():
    print(Runner.run_sync(agent, TASK).final_output)
