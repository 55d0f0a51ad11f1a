"""A support agent that settles one ticket. docs/tutorial.md finds its bugs and fixes them."""

import json
import os
import sys

import requests
from requests.adapters import HTTPAdapter, Retry

MODEL_URL = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
SHOP_URL = os.environ["SHOP_URL"]
TICKET = {"id": "T-381", "text": "Order A7 arrived broken. Please refund it."}

retry = Retry(2, backoff_factor=1, status_forcelist=[429, 500, 502, 503], allowed_methods=["POST"])
model = requests.Session()
model.mount(MODEL_URL, HTTPAdapter(max_retries=retry))
model.headers["Authorization"] = "Bearer " + os.environ["OPENAI_API_KEY"]


def get_order(order):
    response = requests.get(f"{SHOP_URL}/orders/{order}", timeout=30)
    response.raise_for_status()
    return response.json()


def refund(order, amount):
    body = {"order": order, "amount": int(amount)}
    response = requests.post(f"{SHOP_URL}/refunds", json=body, timeout=30)
    response.raise_for_status()
    return response.json()


def describe(function, **types):
    fields = {name: {"type": kind} for name, kind in types.items()}
    parameters = {"type": "object", "properties": fields, "required": list(fields)}
    return {"type": "function", "function": {"name": function.__name__, "parameters": parameters}}


TOOLS = [describe(get_order, order="string"), describe(refund, order="string", amount="integer")]


def run_tool(call):
    try:
        tool = {"get_order": get_order, "refund": refund}[call["name"]]
        return tool(**json.loads(call["arguments"]))
    except Exception as error:
        return {"error": repr(error)}  # The model decides what to do.


def ask(messages):
    question = {"model": "gpt-4o-mini", "messages": messages, "tools": TOOLS}
    response = model.post(MODEL_URL, json=question, timeout=30)
    response.raise_for_status()
    return response.json()["choices"][0]["message"]


messages = [{"role": "user", "content": TICKET["text"]}]
for _ in range(10):
    message = ask(messages)
    if not message.get("tool_calls"):
        print(message["content"])
        break
    messages.append(message)
    for call in message["tool_calls"]:
        result = json.dumps(run_tool(call["function"]))[:10_000]
        messages.append({"role": "tool", "tool_call_id": call["id"], "content": result})
else:
    sys.exit("No answer after 10 turns.")
