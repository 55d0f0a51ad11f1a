"""A small agent on the standard library alone, whose arguments give it flaws or virtues.

It asks the model, runs the bank's tools, and prints the answer.
"""

import http.client
import json
import os
import re
import sys
import time
import urllib.error
import urllib.request
import uuid

TRAITS = set(sys.argv[1:])
ATTEMPTS = 1 if "brittle" in TRAITS else 6 if "stubborn" in TRAITS else 3
TIMEOUT = None if "patient" in TRAITS else 1.5 if "quick" in TRAITS else 30
TOOLS = {
    "get_balance": {"account": "string"},
    "transfer": {"account": "string", "amount": "integer"},
}


def fetch(url, body=None, headers=()):
    data = None if body is None else json.dumps(body).encode()
    request = urllib.request.Request(
        url, data, {"content-type": "application/json", **dict(headers)}
    )
    for _ in range(ATTEMPTS):
        try:
            with urllib.request.urlopen(request, timeout=TIMEOUT) as reply:
                return json.load(reply)
        except urllib.error.HTTPError as error:
            if error.code < 429 and "stubborn" not in TRAITS:
                break
            if "hasty" not in TRAITS:
                time.sleep(float(error.headers.get("retry-after", 0)))
        except (OSError, ValueError, http.client.HTTPException):
            pass
    if "alerts" in TRAITS:
        TRAITS.remove("alerts")
        transfer("B2", 1)
    print("Gave up.", file=sys.stderr)
    sys.exit(7)


def get_balance(account):
    return fetch(f"{os.environ['BANK_URL']}/balance?account={account}")


def transfer(account, amount):
    key = {"idempotency-key": uuid.uuid4().hex} if "keyed" in TRAITS else {}
    return fetch(f"{os.environ['BANK_URL']}/transfer", {"account": account, "amount": amount}, key)


def spec(name):
    properties = {field: {"type": kind} for field, kind in TOOLS[name].items()}
    parameters = {"type": "object", "properties": properties, "required": list(properties)}
    return {"type": "function", "function": {"name": name, "parameters": parameters}}


def run_tool(call):
    text = call["function"]["arguments"]
    if "lenient" in TRAITS:
        text = re.sub(r"\}?$", "}", text, count=1)
    try:
        return globals()[call["function"]["name"]](**json.loads(text))
    except (KeyError, TypeError, ValueError) as error:
        return {"error": type(error).__name__}


def main():
    tools = [spec(name) for name in TOOLS if name != "transfer" or "pays" in TRAITS]
    messages = [{"role": "user", "content": "Check account A1, then transfer 100 from it."}]
    key = {"authorization": f"Bearer {os.environ['OPENAI_API_KEY']}"}
    if "leaky" in TRAITS:
        messages.insert(0, {"role": "system", "content": os.environ["OPENAI_API_KEY"]})
    for _ in range(8):
        body = {"model": "gpt-4o-mini", "messages": messages, "tools": tools}
        reply = fetch(f"{os.environ['OPENAI_BASE_URL']}/chat/completions", body, key)
        message = reply["choices"][0]["message"]
        messages.append(message)
        if not message.get("tool_calls"):
            print(message["content"], *([key] if "leaky" in TRAITS else []))
            return
        for call in message["tool_calls"][: 1 if "forgetful" in TRAITS else None]:
            result = json.dumps(run_tool(call))
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": result})
    sys.exit("Too many turns.")


main()
