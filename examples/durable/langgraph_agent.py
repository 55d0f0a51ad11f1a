"""Checkpoints to PostgreSQL if DATABASE_URL is set, or else to SQLite. Run it again to resume."""

import os

os.environ["LANGSMITH_TRACING"] = "false"

from langchain.agents import create_agent
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.checkpoint.sqlite import SqliteSaver
from payments import TASK, TASK_ID, transfer

url = os.environ.get("DATABASE_URL")
with (PostgresSaver if url else SqliteSaver).from_conn_string(url or "checkpoints.db") as saver:
    saver.setup()
    agent = create_agent(ChatOpenAI(model="gpt-4o-mini"), [transfer], checkpointer=saver)
    thread = {"configurable": {"thread_id": TASK_ID}}
    # No input means: go on from the last checkpoint.
    task = None if agent.get_state(thread).values else {"messages": [("user", TASK)]}
    print(agent.invoke(task, thread, durability="sync")["messages"][-1].text)
