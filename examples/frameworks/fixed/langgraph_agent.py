import json
import os
import time

os.environ["LANGSMITH_TRACING"] = "false"

from langchain.agents import create_agent
from langchain.agents.middleware import ModelRetryMiddleware
from langchain_openai import ChatOpenAI
from openai import APIStatusError, DefaultHttpxClient
from safe_tools import TASK, done_or_exit, get_balance, transfer


class StrictChatOpenAI(ChatOpenAI):
    def _stream(self, *args, **kwargs):
        whole = None
        for chunk in super()._stream(*args, **kwargs):
            whole = chunk if whole is None else whole + chunk
            yield chunk
        ending = whole and (whole.generation_info or {}).get("finish_reason")
        if ending not in ("stop", "tool_calls") or not (whole.text or whole.message.tool_calls):
            raise ValueError(f"The reply is empty or cut short ({ending}).")
        for call in whole.message.tool_call_chunks:
            json.loads(call["args"] or "{}")  # LangChain would repair it, and act on the guess.


def with_deadline(response):
    """Each ping of a stalled stream starts the read timeout afresh."""
    deadline, iter_bytes = time.monotonic() + 60, response.iter_bytes

    def in_time(*args):
        for piece in iter_bytes(*args):
            if time.monotonic() > deadline:
                raise TimeoutError("The reply took over a minute.")
            yield piece

    response.iter_bytes = in_time


client = DefaultHttpxClient(event_hooks={"response": [with_deadline]})
model = StrictChatOpenAI(model="gpt-4o-mini", streaming=True, timeout=30, http_client=client)
# The SDK retries statuses itself, but not a stream that breaks.
retry = ModelRetryMiddleware(
    retry_on=lambda error: not isinstance(error, APIStatusError), on_failure="error"
)
agent = create_agent(model, [get_balance, transfer], middleware=[retry])
with done_or_exit():
    state = agent.invoke({"messages": [("user", TASK)]}, {"recursion_limit": 20})
    print(state["messages"][-1].text)
