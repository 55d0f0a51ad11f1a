// The bank's two tools as an MCP server on stdio.

import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { getBalance, transfer } from "./bank_tools.mjs";

const server = new McpServer({ name: "bank", version: "1" });
for (const { name, description, inputSchema, execute } of [getBalance, transfer]) {
  const annotations = { readOnlyHint: name === getBalance.name };
  server.registerTool(name, { description, inputSchema, annotations }, async (input) => ({
    content: [{ type: "text", text: await execute(input) }],
  }));
}
await server.connect(new StdioServerTransport());
