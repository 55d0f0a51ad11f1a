"""A server on the official SDK, version 1 or 2. It logs each start and each payment to a file."""

import asyncio
import sys
from typing import Annotated

from mcp.types import ToolAnnotations
from pydantic import BaseModel

try:
    from mcp.server.mcpserver import Context, Elicit, MCPServer, Resolve
except ImportError:
    from mcp.server.fastmcp import Context
    from mcp.server.fastmcp import FastMCP as MCPServer

    Resolve = None


class Consent(BaseModel):
    yes: bool


def build(log):
    server = MCPServer("teller", log_level="CRITICAL")
    everyone_is_here = asyncio.Event()

    @server.tool(annotations=ToolAnnotations(readOnlyHint=True))
    def get_balance() -> dict[str, int]:
        return {"balance": 1250}

    @server.tool()
    def transfer(amount: int) -> dict[str, int]:
        log(f"paid {amount}")
        return {"sent": amount}

    @server.tool()
    async def meet(last: bool) -> str:
        if last:
            everyone_is_here.set()
        await everyone_is_here.wait()
        return "last" if last else "first"

    @server.tool()
    async def chatty(ctx: Context) -> str:
        await ctx.report_progress(1, 2)
        await ctx.session.send_ping()
        return "pinged"

    if Resolve:

        def ask():
            return Elicit("Really?", Consent)

        @server.tool()
        def careful_transfer(amount: int, consent: Annotated[Consent, Resolve(ask)]) -> dict:
            return transfer(amount if consent.yes else 0)

    @server.resource("bank://terms")
    def terms() -> str:
        return "No fees."

    return server


if __name__ == "__main__":

    def log(line):
        with open(sys.argv[1], "a") as file:
            print(line, file=file)

    log("started")
    build(log).run()
