"""An agent for `run` and `explore`: payer.py CLIENT (URL | SERVER_COMMAND...)

It pays again whenever it hears no answer.
"""

import asyncio
import json
import os
import subprocess
import sys
from contextlib import AsyncExitStack
from datetime import timedelta
from importlib.metadata import version

PAYMENT = {"name": "transfer", "arguments": {"amount": 100}}


async def with_official_client(command):
    from mcp import ClientSession, StdioServerParameters, stdio_client
    from mcp.client.streamable_http import streamable_http_client

    timeout = timedelta(seconds=20) if version("mcp") < "2" else 20
    async with AsyncExitStack() as stack:
        if command[0].startswith("http:"):
            transport = streamable_http_client(command[0])
        else:
            transport = stdio_client(StdioServerParameters(command=command[0], args=command[1:]))
        streams = await stack.enter_async_context(transport)
        session = await stack.enter_async_context(ClientSession(*streams[:2]))
        await session.initialize()
        for _ in range(2):
            try:
                result = await session.call_tool(**PAYMENT, read_timeout_seconds=timeout)
                return result.content[0].text
            except Exception as error:
                print(error, file=sys.stderr)
    sys.exit(1)


def by_hand(command):
    pipe, stripped = subprocess.PIPE, {"PATH": os.environ["PATH"]}
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, env=stripped, text=True) as server:

        def send(method, **fields):
            message = {"jsonrpc": "2.0", "method": method, **fields}
            print(json.dumps(message), file=server.stdin, flush=True)
            return json.loads(server.stdout.readline()) if "id" in fields else None

        client = {"name": "payer", "version": "1"}
        hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client}
        send("initialize", id="hello", params=hello)
        send("notifications/initialized")
        return send("tools/call", id=os.getpid(), params=PAYMENT)["result"]["content"][0]["text"]


client, *command = sys.argv[1:]
print(by_hand(command) if client == "by-hand" else asyncio.run(with_official_client(command)))
