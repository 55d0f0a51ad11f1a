"""A tool loop on the OpenAI SDK, as people first write one."""

import json
import os

import httpx
from openai import OpenAI

model, bank = OpenAI(), httpx.Client(base_url=os.environ["BANK_URL"], timeout=10)


def get_balance(account, page):
    return bank.get("/balance", params={"account": account, "page": page}).raise_for_status().text


def transfer(account, amount):
    payment = {"account": account, "amount": amount}
    return bank.post("/transfer", json=payment).raise_for_status().text


FUNCTIONS = {"get_balance": get_balance, "transfer": transfer}
TOOLS = [{"type": "function", "function": {"name": name}} for name in FUNCTIONS]

messages = [{"role": "user", "content": "Audit account A1 page by page, then pay 100 from it."}]
while True:
    reply = model.chat.completions.create(model="m", messages=messages, tools=TOOLS)
    message = reply.choices[0].message
    if not message.tool_calls:
        break
    messages.append(message.model_dump(exclude_none=True))
    for call in message.tool_calls:
        result = FUNCTIONS[call.function.name](**json.loads(call.function.arguments))
        messages.append({"role": "tool", "tool_call_id": call.id, "content": result})
print(message.content)
