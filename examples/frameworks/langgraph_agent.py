import os

os.environ["LANGSMITH_TRACING"] = "false"

from bank_tools import TASK, get_balance, transfer
from langchain.agents import create_agent
from langchain_openai import ChatOpenAI

model = ChatOpenAI(model="gpt-4o-mini", streaming=True)
agent = create_agent(model, [get_balance, transfer])
print(agent.invoke({"messages": [("user", TASK)]})["messages"][-1].text)
