import asyncio

import common
import openai

from apis import ToolCall, Turn, chat_messages, client_options, each, read_completion, settle


class Model:
    def __init__(self, options):
        self.bug, self.stream, self.text = options.bug, options.stream, ""
        kind = openai.AsyncOpenAI if options.is_async else openai.OpenAI
        self.client = kind(**client_options(self.bug))

    async def ask(self, history, retry):
        body = {"model": "m", "messages": list(chat_messages(history)), "tools": common.CHAT_TOOLS}
        create = self.client.chat.completions.create
        if not self.stream:
            return read_completion((await settle(create(**body))).to_dict())
        body |= {"stream": True, "stream_options": {"include_usage": True}}
        if self.bug == "times_only_the_opening":
            chunks = await asyncio.wait_for(create(**body, timeout=None), common.TIMEOUT)
        else:
            chunks = await settle(create(**body))
        if not (retry and self.bug == "keeps_partial_text"):
            self.text = ""
        return await self.gather(chunks)

    async def gather(self, chunks):
        calls, stop, tokens = {}, None, None
        async for chunk in each(chunks):
            tokens = chunk.usage.total_tokens if chunk.usage else tokens
            if not chunk.choices:
                continue
            choice = chunk.choices[0]
            stop = choice.finish_reason or stop
            self.text += choice.delta.content or ""
            for part in choice.delta.tool_calls or []:
                place = len(calls) - (not part.id) if part.index is None else part.index
                call = calls.get(place) or ToolCall(part.id, part.function.name, "")
                arguments = call.arguments + (part.function.arguments or "")
                calls[place] = call._replace(arguments=arguments)
        stop = "stop" if stop == "tool_calls" else stop
        return Turn("assistant", self.text, list(calls.values()), stop, tokens)
