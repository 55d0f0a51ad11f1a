"""An agent whose tools are those of a stdio MCP server."""

import asyncio
import json
import os
import sys
from pathlib import Path

from bank_tools import TASK
from mcp import Client, StdioServerParameters
from openai import AsyncOpenAI

SERVER = StdioServerParameters(
    command=sys.executable,
    args=[str(Path(__file__).with_name("mcp_bank_server.py"))],
    env={"BANK_URL": os.environ["BANK_URL"]},
)


async def main():
    async with AsyncOpenAI() as openai, Client(SERVER) as bank:
        tools = [
            {"type": "function", "function": {"name": tool.name, "parameters": tool.input_schema}}
            for tool in (await bank.list_tools()).tools
        ]
        messages = [{"role": "user", "content": TASK}]
        while True:
            reply = await openai.chat.completions.create(
                model="gpt-4o-mini", messages=messages, tools=tools
            )
            message = reply.choices[0].message
            if not message.tool_calls:
                return message.content
            messages.append(message)
            for call in message.tool_calls:
                arguments = json.loads(call.function.arguments)
                result = await bank.call_tool(call.function.name, arguments)
                text = result.content[0].text
                messages.append({"role": "tool", "tool_call_id": call.id, "content": text})


print(asyncio.run(main()))
