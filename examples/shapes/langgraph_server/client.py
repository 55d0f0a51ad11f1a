"""One question for `langgraph dev`. Usage: python client.py [PORT]"""

import sys

from langgraph_sdk import get_sync_client

client = get_sync_client(url=f"http://127.0.0.1:{sys.argv[1] if sys.argv[1:] else 2024}")
state = client.runs.wait(None, "agent", input={"messages": ["Where is order 1042?"]})
print(state["messages"][-1]["content"])
