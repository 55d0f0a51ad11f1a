"""An Anthropic thread keeps its tools, so only its first request names them."""

import sys
from pathlib import Path

import agentic_chaos
from agentic_chaos import mock

AGENT = """
import json, sys, urllib.request
tools = [{"name": name, "input_schema": {"type": "object"}} for name in ("look", "count")]
more, content = {"tools": tools, "thread": {"type": "create"}}, "Go."
for _ in range(8):
    body = {"model": "m", "max_tokens": 99, "messages": [{"role": "user", "content": content}]}
    request = urllib.request.Request(sys.argv[1], json.dumps(body | more).encode())
    reply = json.load(urllib.request.urlopen(request, timeout=5))
    content = [
        {"type": "tool_result", "tool_use_id": each["id"], "content": "Error: no such tool"}
        | ({"content": "1250"} if each["name"] in ("look", "count") else {"is_error": True})
        for each in reply["content"]
        if each["type"] == "tool_use"
    ]
    if not content:
        sys.exit(print(reply["content"][0]["text"]))
    more = {"thread": {"type": "continue", "previous_message_id": reply["id"]}}
sys.exit("Too many turns.")
"""


def test_later_turns_get_tool_faults_and_the_stand_in_asks_again(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("agent.py").write_text(AGENT)
    with mock.serve([{"tool": "look"}, {"tool": "count"}, "It holds {result}."]) as model:
        command = [sys.executable, "agent.py", f"{model.url}/v1/messages"]
        found = agentic_chaos.explore(command, faults="unknown_tool")

    outcomes = {each.schedule: each.outcome for each in found.results}
    assert outcomes == {"0:unknown_tool": "right", "1:unknown_tool": "right"}
