import { Agent, MCPServerStdio, run } from "@openai/agents";
import { TASK } from "./bank_tools.mjs";

const bank = new MCPServerStdio({
  command: "node",
  args: [`${import.meta.dirname}/mcp_bank_server.mjs`],
  env: { BANK_URL: process.env.BANK_URL },
});
await bank.connect();
try {
  const agent = new Agent({ name: "Teller", model: "gpt-4o-mini", mcpServers: [bank] });
  console.log((await run(agent, TASK)).finalOutput);
} finally {
  await bank.close();
}
