"""explore and run at their usual size and at ten times it: time and peak memory, by traffic."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from agentic_chaos import mock
from agentic_chaos.mock import bank
from benchmarks.harness import show

AGENT = """
import json, os, sys
from urllib.request import Request, urlopen

sent = 0

def fetch(url, body=None):
    global sent
    data = body and json.dumps(body).encode()
    sent += len(data or "")
    for _ in range(4):
        try:
            return json.load(urlopen(Request(url, data), timeout=5))
        except (OSError, ValueError):
            pass
    sys.exit(1)

tools = [{"type": "function", "function": {"name": "look"}}]
messages = [{"role": "user", "content": "Audit " + "lorem ipsum " * (int(sys.argv[1]) // 12)}]
while True:
    body = {"model": "m", "messages": messages, "tools": tools}
    reply = fetch(os.environ["OPENAI_BASE_URL"] + "/chat/completions", body)
    message = reply["choices"][0]["message"]
    if not message.get("tool_calls"):
        break
    found = fetch(f"{os.environ['BANK_URL']}/balance?account=A1&page={len(messages)}")
    result = {"role": "tool", "tool_call_id": message["tool_calls"][0]["id"], "content": str(found)}
    messages += [message, result]
print(message["content"])
open("sent", "w").write(str(sent))
"""
FAULTS = "latency,server_error,connection_drop,stall,truncated_json"


def measure(command, calls, history_bytes):
    script = [{"tool": "look", "arguments": {"page": n}} for n in range(calls // 2)] + ["All done."]
    with (
        mock.serve(script, keep_requests=False) as model,
        bank.serve() as teller,
        tempfile.TemporaryDirectory() as folder,
    ):
        Path(folder, "agent.py").write_text(AGENT)
        options = ["--at", "0:server_error", "--save", "run.json"]
        if command == "explore":
            options = ["--faults", FAULTS, "--fail-on", "high"]
        agent = [sys.executable, "agent.py", str(history_bytes)]
        began = time.perf_counter()
        process = subprocess.Popen(
            [sys.executable, "-m", "agentic_chaos.cli.main", command, *options, "--", *agent],
            env={**os.environ, **model.environment, "BANK_URL": teller.url},
            cwd=folder,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - began
        if status:
            sys.exit(f"{command} with {calls} calls exited {os.waitstatus_to_exitcode(status)}")
        sent = int(Path(folder, "sent").read_text())
    return (
        f"{command}: {calls:,} calls, {history_bytes // 1000:,} KB prompt",
        f"{sent / 1e6:.1f} MB",
        f"{seconds:.1f} s",
        f"{usage.ru_maxrss // 1024} MB",
    )


def main(arguments):
    sizes = [(201, 1000), (2001, 1000), (5, 100_000), (5, 1_000_000), (201, 1_000_000)]
    rows = [
        measure(command, calls, size)
        for command in ("explore", "run")
        for calls, size in (sizes[:1] if "--quick" in arguments else sizes)
    ]
    show("Ten times the size", ("Job", "Its requests", "Time", "Peak memory"), rows)


if __name__ == "__main__":
    main(sys.argv[1:])
