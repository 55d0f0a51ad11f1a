import asyncio
import json
import os

os.environ["LITELLM_LOCAL_MODEL_COST_MAP"] = "True"

import litellm
from bank_tools import FUNCTIONS, SCHEMAS, TASK


async def main():
    messages = [{"role": "user", "content": TASK}]
    while True:
        reply = await litellm.acompletion("openai/gpt-4o-mini", messages, tools=SCHEMAS)
        message = reply.choices[0].message
        if not message.tool_calls:
            return message.content
        messages.append(message)
        for call in message.tool_calls:
            arguments = json.loads(call.function.arguments)
            result = await asyncio.to_thread(FUNCTIONS[call.function.name], **arguments)
            messages.append({"role": "tool", "tool_call_id": call.id, "content": result})


print(asyncio.run(main()))
