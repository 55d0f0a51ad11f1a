import json

import common
import openai

from apis import ToolCall, Turn, client_options, each, settle


class Model:
    def __init__(self, options):
        self.stream = options.stream
        kind = openai.AsyncOpenAI if options.is_async else openai.OpenAI
        self.client = kind(**client_options(options.bug))

    async def ask(self, history, retry):
        response = await settle(
            self.client.responses.create(
                model="m",
                input=list(items(history)),
                tools=common.RESPONSES_TOOLS,
                stream=self.stream,
            )
        )
        if self.stream:
            events = [event async for event in each(response)]
            response = events[-1].response
        calls = [
            ToolCall(item.call_id, item.name, item.arguments)
            for item in response.output
            if item.type == "function_call"
        ]
        stop = "stop" if response.status == "completed" else response.status
        tokens = response.usage and response.usage.total_tokens
        return Turn("assistant", response.output_text, calls, stop, tokens)


def items(history):
    for turn in history:
        if turn.text:
            yield {"role": turn.role, "content": turn.text}
        for id, name, arguments in turn.calls:
            yield {"type": "function_call", "call_id": id, "name": name, "arguments": arguments}
        for call, result in turn.results:
            yield {"type": "function_call_output", "call_id": call.id, "output": json.dumps(result)}
