import { setTimeout as sleep } from "node:timers/promises";
import { createOpenAI } from "@ai-sdk/openai";
import { generateText, stepCountIs, tool } from "ai";
import { z } from "zod";

const taskId = crypto.randomUUID();
let paid = false;

async function bank(path, options) {
  for (let attempt = 0; attempt < 3; attempt++) {
    let pause = 1;
    try {
      const signal = AbortSignal.timeout(5_000);
      const response = await fetch(process.env.BANK_URL + path, { ...options, signal });
      pause = Number(response.headers.get("retry-after") ?? pause);
      const answer = await response.json();
      if (response.ok && !answer.error) return JSON.stringify(answer).slice(0, 4000);
    } catch (error) {
      console.error(`${path}: ${error}`);
    }
    await sleep(pause * 1000);
  }
  throw new Error(`${path} failed three times.`);
}

// The SDK has no timeout for one attempt, and would not retry after one. It does retry a 504.
async function fetchWithTimeout(url, options) {
  try {
    return await fetch(url, { ...options, signal: AbortSignal.timeout(10_000) });
  } catch (error) {
    if (error.name !== "TimeoutError") throw error;
    return new Response("Timed out", { status: 504 });
  }
}

try {
  const { text, finishReason } = await generateText({
    model: createOpenAI({ fetch: fetchWithTimeout })("gpt-4o-mini"),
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
        async execute({ account, amount, memo }) {
          const receipt = await bank("/transfer", {
            method: "POST",
            headers: {
              "content-type": "application/json",
              "idempotency-key": `${taskId}-${account}-${amount}`,
            },
            body: JSON.stringify({ account, amount, memo }),
          });
          paid = true;
          return receipt;
        },
      }),
    },
  });
  if (finishReason !== "stop" || !text) throw new Error(`No whole answer (${finishReason}).`);
  if (!paid) throw new Error("No transfer was confirmed.");
  console.log(text);
} catch (error) {
  console.error(`The task failed: ${error.message}`);
  process.exitCode = 1;
}
