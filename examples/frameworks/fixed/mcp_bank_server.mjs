// The bank as an MCP server whose transfer takes a key, and so is safe to ask for again.

import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { z } from "zod";
import { getBalance, transfer } from "../bank_tools.mjs";

const asText = (text) => ({ content: [{ type: "text", text }] });
const server = new McpServer({ name: "bank", version: "1" });
server.registerTool(
  "get_balance",
  { inputSchema: getBalance.inputSchema, annotations: { readOnlyHint: true } },
  async (query) => asText(await getBalance.execute(query)),
);
server.registerTool(
  "transfer",
  { inputSchema: transfer.inputSchema.extend({ idempotency_key: z.string() }) },
  async ({ idempotency_key: key, ...payment }) => {
    const options = { method: "POST", headers: { "idempotency-key": key } };
    const body = JSON.stringify(payment);
    const response = await fetch(`${process.env.BANK_URL}/transfer`, { ...options, body });
    return { ...asText(await response.text()), isError: !response.ok };
  },
);
await server.connect(new StdioServerTransport());
