import json

import common
from google import genai

from apis import ToolCall, Turn, each, settle

CONFIG = {"tools": [{"function_declarations": common.FUNCTIONS}]}


class Model:
    def __init__(self, options):
        self.stream = options.stream
        timeout = None if options.bug == "no_model_timeout" else int(common.TIMEOUT * 1000)
        self.client = genai.Client(http_options={"timeout": timeout})
        self.models = self.client.aio.models if options.is_async else self.client.models

    async def ask(self, history, retry):
        generate = self.models.generate_content
        if self.stream:
            generate = self.models.generate_content_stream
        got = await settle(generate(model="m", contents=[*map(content, history)], config=CONFIG))
        chunks = [chunk async for chunk in each(got)] if self.stream else [got]
        candidates = [chunk.candidates[0] for chunk in chunks if chunk.candidates]
        parts = [part for one in candidates if one.content for part in one.content.parts or []]
        asked = [part.function_call for part in parts if part.function_call]
        calls = [ToolCall(call.name, call.name, json.dumps(call.args or {})) for call in asked]
        reason, usage = candidates[-1].finish_reason, chunks[-1].usage_metadata
        text = "".join(part.text or "" for part in parts)
        stop = reason and reason.value.lower()
        return Turn("assistant", text, calls, stop, usage and usage.total_token_count)


def content(turn):
    parts = [{"text": turn.text}] if turn.text else []
    for call in turn.calls:
        parts.append({"function_call": {"name": call.name, "args": json.loads(call.arguments)}})
    for call, result in turn.results:
        parts.append({"function_response": {"name": call.name, "response": result}})
    return {"role": "model" if turn.role == "assistant" else "user", "parts": parts}
