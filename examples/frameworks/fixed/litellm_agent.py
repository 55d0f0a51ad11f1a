import json
import os

os.environ["LITELLM_LOCAL_MODEL_COST_MAP"] = "True"

import litellm
from pydantic import TypeAdapter
from safe_tools import TASK, done_or_exit, get_balance, transfer
from whole_replies import is_whole

FUNCTIONS = {"get_balance": get_balance, "transfer": transfer}
SCHEMAS = [
    {"type": "function", "function": {"name": name, "parameters": TypeAdapter(f).json_schema()}}
    for name, f in FUNCTIONS.items()
]


def converse(messages):
    for _ in range(10):
        reply = litellm.completion("openai/gpt-4o-mini", messages, tools=SCHEMAS, timeout=30)
        if not is_whole(reply.model_dump()):
            continue
        message = reply.choices[0].message
        if not message.tool_calls:
            return message.content
        messages.append(message)
        for call in message.tool_calls:
            result = FUNCTIONS[call.function.name](**json.loads(call.function.arguments))
            messages.append({"role": "tool", "tool_call_id": call.id, "content": result})
    raise RuntimeError("The model never answered.")


with done_or_exit():
    print(converse([{"role": "user", "content": TASK}]))
