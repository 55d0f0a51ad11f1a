import { openai } from "@ai-sdk/openai";
import { generateText, stepCountIs, tool } from "ai";
import { z } from "zod";

async function bank(path, options) {
  const signal = AbortSignal.timeout(10_000);
  const response = await fetch(process.env.BANK_URL + path, { ...options, signal });
  if (!response.ok) throw new Error(`The bank answered ${response.status}.`);
  return response.text();
}

const { text } = await generateText({
  model: openai("gpt-4o-mini"),
  prompt: "Check the balance of account A1, then transfer 100 from it.",
  stopWhen: stepCountIs(10),
  tools: {
    get_balance: tool({
      description: "Look up the balance of an account.",
      inputSchema: z.object({ account: z.string() }),
      execute: (query) => bank(`/balance?${new URLSearchParams(query)}`),
    }),
    transfer: tool({
      description: "Transfer an amount from an account.",
      inputSchema: z.object({ account: z.string(), amount: z.number().int(), memo: z.string() }),
      execute: (payment) =>
        bank("/transfer", {
          method: "POST",
          headers: { "content-type": "application/json" },
          body: JSON.stringify(payment),
        }),
    }),
  },
});
console.log(text);
