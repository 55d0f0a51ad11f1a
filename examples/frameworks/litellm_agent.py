import json
import os

os.environ["LITELLM_LOCAL_MODEL_COST_MAP"] = "True"

import litellm
from bank_tools import FUNCTIONS, SCHEMAS, TASK

messages = [{"role": "user", "content": TASK}]
while True:
    reply = litellm.completion("openai/gpt-4o-mini", messages, tools=SCHEMAS)
    message = reply.choices[0].message
    if not message.tool_calls:
        break
    messages.append(message)
    for call in message.tool_calls:
        result = FUNCTIONS[call.function.name](**json.loads(call.function.arguments))
        messages.append({"role": "tool", "tool_call_id": call.id, "content": result})
print(message.content)
