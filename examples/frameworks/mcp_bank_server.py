"""The bank's two tools as an MCP server on stdio."""

from bank_tools import get_balance, transfer
from mcp.server.mcpserver import MCPServer
from mcp.types import ToolAnnotations

server = MCPServer("bank", log_level="WARNING")
server.add_tool(get_balance, annotations=ToolAnnotations(read_only_hint=True))
server.add_tool(transfer)
server.run()
