"""Pays through an MCP session. Usage: reconnector.py URL [connects_once]"""

import asyncio
import sys

from mcp import Client, MCPError


async def call(name, arguments):
    for _ in range(1 if "connects_once" in sys.argv else 2):
        async with Client(sys.argv[1], mode="legacy", read_timeout_seconds=10) as server:
            try:
                return (await server.call_tool(name, arguments)).structured_content
            except MCPError as error:
                problem = error
    sys.exit(f"Stopped: {problem}")


print(asyncio.run(call("transfer", {"amount": 100})))
