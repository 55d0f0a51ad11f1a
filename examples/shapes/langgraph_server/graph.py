"""The graph that `langgraph dev` serves."""

from langchain.agents import create_agent
from langchain_openai import ChatOpenAI

graph = create_agent(ChatOpenAI(model="gpt-4o-mini"))
