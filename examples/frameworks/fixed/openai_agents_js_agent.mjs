import { Agent, MCPServerStdio, run, setDefaultOpenAIClient, tool } from "@openai/agents";
import OpenAI from "openai";
import { getBalance, transfer } from "../bank_tools.mjs";
import { patiently } from "./patiently.mjs";
import { printOrExit, requireDone, TASK } from "./safe_tools.mjs";
import { fetchWholeReply } from "./whole_replies.mjs";

setDefaultOpenAIClient(new OpenAI({ fetch: fetchWholeReply, maxRetries: 0 }));
const task = { id: crypto.randomUUID(), isPaid: false };

// Each call has a server of its own, so one that has died is not asked again.
function callBank(name, input) {
  return patiently(async () => {
    const bank = new MCPServerStdio({
      command: "node",
      args: [`${import.meta.dirname}/mcp_bank_server.mjs`],
      env: { BANK_URL: process.env.BANK_URL },
      timeout: 10_000,
    });
    try {
      await bank.connect();
      await bank.listTools(); // This says which of them only read.
      const [{ text }] = await bank.callTool(name, input);
      if (JSON.parse(text).error) throw new Error(`The bank said ${text}`);
      return text.slice(0, 4000);
    } finally {
      await bank.close();
    }
  });
}

async function pay(payment) {
  const key = `${task.id}-${payment.account}-${payment.amount}`;
  const receipt = await callBank("transfer", { ...payment, idempotency_key: key });
  task.isPaid = true;
  return receipt;
}

const tools = [
  { ...getBalance, execute: (query) => callBank("get_balance", query) },
  { ...transfer, execute: pay },
].map(({ inputSchema, ...rest }) => tool({ ...rest, parameters: inputSchema }));

await printOrExit(async () => {
  const agent = new Agent({ name: "Teller", model: "gpt-4o-mini", tools });
  return requireDone(task, (await run(agent, TASK)).finalOutput);
});
