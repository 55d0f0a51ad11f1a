"""Reads many pages for a model. It is sound, but for the bug that its argument plants."""

import json
import os
import sys
import time
from urllib.request import Request, urlopen

BUG, PAGES = sys.argv[1], int(sys.argv[2])
MODEL = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
TOOLS = [{"type": "function", "function": {"name": "look"}}]
# For each bug, the pages at which a call gets one try. The lines that run are the same at all.
CARELESS = {
    "early": range(2),
    "middle": range(PAGES // 3, 2 * PAGES // 3),
    "late": range(PAGES - 2, PAGES),
}


def fetch(url, body=None, tries=3):
    request = Request(url, body and json.dumps(body).encode())
    while True:
        tries -= 1
        try:
            return json.load(urlopen(request, timeout=5))
        except OSError:
            if not tries:
                raise
            time.sleep(0.01)


def look(page):
    url = f"{os.environ['BANK_URL']}/balance?account=A1&page={page}"
    tries = 1 if page in CARELESS.get(BUG, ()) else 3
    if page == 2 and BUG in ("once, by another line", "twice, by other lines"):
        tries = 1
    if (BUG, page) == ("twice, by other lines", 6):
        tries = 1
    if (BUG, page) == ("once, by another call", 2):
        return fetch(url, tries=1)
    return fetch(url, tries=tries)


messages = [{"role": "user", "content": "Audit account A1."}]
while True:
    reply = fetch(MODEL, {"model": "m", "messages": messages, "tools": TOOLS})
    message = reply["choices"][0]["message"]
    if not message.get("tool_calls"):
        break
    (call,) = message["tool_calls"]
    found = json.dumps(look(**json.loads(call["function"]["arguments"])))
    messages += [message, {"role": "tool", "tool_call_id": call["id"], "content": found}]
print(message["content"])
