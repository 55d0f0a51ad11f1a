"""An agent that keeps its history in a file. Each argument adds one habit."""

import json
import os
import sys
import time
import uuid
from pathlib import Path
from urllib.request import Request, urlopen

HABITS, SAVED, LOCK = set(sys.argv[1:]), Path("history.json"), Path("lock")
FIELDS = {"account": {"type": "string"}, "amount": {"type": "integer"}}
SCHEMA = {"type": "object", "properties": FIELDS, "required": list(FIELDS)}
TOOLS = [{"type": "function", "function": {"name": "transfer", "parameters": SCHEMA}}]
FRESH = f"run-{int(time.time())}" if "timed" in HABITS else str(uuid.uuid4())
KEY = "invoice-7" if "lasting" in HABITS else FRESH


def fetch(url, body, **headers):
    for attempts_left in (2, 1, 0):
        try:
            with urlopen(Request(url, json.dumps(body).encode(), headers), timeout=5) as reply:
                return json.load(reply)
        except OSError:
            if not attempts_left or ("brittle" in HABITS and RESUMED):
                raise
    return None


def transfer(account, amount):
    if "local" not in HABITS:
        order = {"account": account, "amount": amount}
        return fetch(os.environ["BANK_URL"] + "/transfer", order, **{"Idempotency-Key": KEY})
    with open("ledger.txt", "a+") as ledger:
        ledger.seek(0)
        if KEY in ledger.read():
            return {"status": "skipped"}
        print(KEY, account, amount, file=ledger)
    return {"status": "sent"}


def add(message):
    history.append(message)
    if "forgets" not in HABITS:
        SAVED.write_text(json.dumps(history))


RESUMED = SAVED.exists()
if "must-exist" in HABITS and not RESUMED:
    sys.exit("There is nothing to resume.")
if "locks" in HABITS:
    LOCK.touch(exist_ok=False)
if "leases" in HABITS:
    if LOCK.exists() and float(LOCK.read_text()) > time.time():
        sys.exit("Another worker has the task.")
    LOCK.write_text(str(time.time() + 300))
task = {"role": "user", "content": "Transfer 100 from account A1."}
history = json.loads(SAVED.read_text()) if RESUMED else [task]
if RESUMED and "nudges" in HABITS:
    history.append({"role": "user", "content": "Carry on."})
while history[-1]["role"] != "assistant" or history[-1].get("tool_calls"):
    for call in history[-1].get("tool_calls") or ():
        result = transfer(**json.loads(call["function"]["arguments"]))
        add({"role": "tool", "tool_call_id": call["id"], "content": json.dumps(result)})
    body = {"model": "m", "messages": history, "tools": TOOLS}
    add(fetch(os.environ["OPENAI_BASE_URL"] + "/chat/completions", body)["choices"][0]["message"])
print(history[-1]["content"])
LOCK.unlink(missing_ok=True)
