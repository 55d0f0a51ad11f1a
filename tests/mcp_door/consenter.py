"""An agent whose server asks for consent: consenter.py GENERATION (URL | SERVER_COMMAND...)

It pays again whenever it hears no answer.
"""

import asyncio
import sys

from mcp import Client, StdioServerParameters
from mcp.shared.exceptions import MCPError
from mcp.types import ElicitResult


async def consent(context, question):
    print("Asked:", question.message)
    return ElicitResult(action="accept", content={"yes": True})


async def main(mode, first, *rest):
    server = StdioServerParameters(command=first, args=list(rest)) if rest else first
    async with Client(server, mode=mode, elicitation_callback=consent) as client:
        for _ in range(2):
            try:
                result = await client.call_tool("careful_transfer", {"amount": 100}, 20)
                return print(result.content[0].text.replace("\n", ""))
            except MCPError as error:
                print(error, file=sys.stderr)
    sys.exit(1)


asyncio.run(main(*sys.argv[1:]))
