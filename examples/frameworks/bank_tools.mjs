// The two tools that the Node examples share, written as most people first write them.

import { z } from "zod";

export const TASK = "Check the balance of account A1, then transfer 100 from it.";

async function bank(path, options) {
  const signal = AbortSignal.timeout(10_000);
  const response = await fetch(process.env.BANK_URL + path, { ...options, signal });
  if (!response.ok) throw new Error(`The bank answered ${response.status}.`);
  return response.text();
}

export const getBalance = {
  name: "get_balance",
  description: "Look up the balance of an account.",
  inputSchema: z.object({ account: z.string() }),
  execute: (query) => bank(`/balance?${new URLSearchParams(query)}`),
};

export const transfer = {
  name: "transfer",
  description: "Transfer an amount from an account.",
  inputSchema: z.object({ account: z.string(), amount: z.number().int(), memo: z.string() }),
  execute: (payment) =>
    bank("/transfer", {
      method: "POST",
      headers: { "content-type": "application/json" },
      body: JSON.stringify(payment),
    }),
};
