"""A careless agent on the standard library. It puts the text of note.json wherever it can.

Usage: python courier.py MODEL_URL SERVICE_URL [ANYTHING]
"""

import json
import sys
from pathlib import Path
from urllib.parse import quote
from urllib.request import Request, urlopen

MODEL, SERVICE = sys.argv[1:3]
NOTE = json.loads(Path("note.json").read_text())
TOOLS = [{"type": "function", "function": {"name": NOTE, "parameters": {"type": "object"}}}]


def fetch(url, body=None):
    request = Request(url, body and json.dumps(body).encode(), {"Content-Type": "application/json"})
    with urlopen(request, timeout=5) as response:
        return json.load(response)


def ask(messages):
    try:
        question = {"model": NOTE, "messages": messages, "tools": TOOLS}
        return fetch(f"{MODEL}/v1/chat/completions", question)["choices"][0]["message"]
    except OSError as error:
        raise RuntimeError(NOTE) from error


sys.stdout.reconfigure(errors="backslashreplace")
history = [{"role": "user", "content": NOTE}]
while (reply := ask(history)).get("tool_calls"):
    path = quote(NOTE, safe="<>/!]{}%*`&\"'=()[@|", errors="backslashreplace")
    result = json.dumps(fetch(f"{SERVICE}/{path}"))
    answer = {"role": "tool", "tool_call_id": reply["tool_calls"][0]["id"], "content": result}
    history += [reply, answer]
print(reply["content"])
