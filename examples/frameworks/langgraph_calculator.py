"""A graph in the shape of LangGraph's quickstart, whose tools are plain functions.

With --fixed, it tells the model of a tool that fails, and accepts only whole replies.
"""

import os
import sys

os.environ["LANGSMITH_TRACING"] = "false"

from langchain.tools import tool
from langchain_core.messages import ToolMessage
from langchain_openai import ChatOpenAI
from langgraph.graph import END, START, MessagesState, StateGraph

FIXED = "--fixed" in sys.argv


@tool
def add(a: int, b: int) -> int:
    """Add two numbers."""
    return a + b


@tool
def multiply(a: int, b: int) -> int:
    """Multiply two numbers."""
    return a * b


TOOLS = {each.name: each for each in (add, multiply)}
model = ChatOpenAI(model="gpt-4o-mini", timeout=30 if FIXED else None).bind_tools(TOOLS.values())


def ask_with_care(messages):
    for _ in range(3):
        try:
            reply = model.invoke(messages)
        except (ValueError, TypeError, AttributeError):  # The body was no completion.
            continue
        whole = reply.response_metadata["finish_reason"] in ("stop", "tool_calls")
        answers = reply.text and "<tool_call>" not in reply.text
        if whole and (answers or reply.tool_calls) and not reply.invalid_tool_calls:
            return reply
    sys.exit("The model gave no usable reply.")


def think(state):
    return {"messages": [(ask_with_care if FIXED else model.invoke)(state["messages"])]}


def result_of(call):
    try:
        return str(TOOLS[call["name"]].invoke(call["args"]))
    except Exception as error:
        if not FIXED:
            raise
        return f"Error: {error!r}"


def act(state):
    calls = state["messages"][-1].tool_calls
    return {"messages": [ToolMessage(result_of(c), tool_call_id=c["id"]) for c in calls]}


graph = StateGraph(MessagesState).add_node(think).add_node(act)
graph.add_edge(START, "think").add_edge("act", "think")
graph.add_conditional_edges("think", lambda s: "act" if s["messages"][-1].tool_calls else END)
task = {"messages": [("user", "Add 30 and 40, then multiply the sum by 12.")]}
print(graph.compile().invoke(task, {"recursion_limit": 20} if FIXED else {})["messages"][-1].text)
