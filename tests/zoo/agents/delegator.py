"""Leaves it to an MCP server to turn down a bad tool call, and tells the model what it said."""

import asyncio
import json
import os
import sys

import common
import plain
from apis import Turn, chat_messages, read_completion
from mcp import Client


async def main(url):
    async with Client(url, read_timeout_seconds=common.TIMEOUT) as server:
        (tool,) = (each for each in (await server.list_tools()).tools if each.name == "transfer")
        function = {"name": tool.name, "parameters": tool.input_schema}
        body = {"model": "m", "tools": [{"type": "function", "function": function}]}
        model = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
        history = [Turn("user", "Transfer the amount 100.")]
        for _ in range(common.MAX_TURNS):
            messages = list(chat_messages(history))
            reply = read_completion(plain.request(model, body | {"messages": messages}))
            if not reply.calls:
                return print(reply.text)
            (call,) = reply.calls
            result = await server.call_tool(call.name, json.loads(call.arguments))
            history += [reply, Turn("tool", results=[(call, result.content[0].text)])]
    sys.exit("Stopped: too many turns")


asyncio.run(main(sys.argv[1]))
