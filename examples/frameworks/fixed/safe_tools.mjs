// The examples' tools, made safe to retry, and a way to end loudly when the task is not done.

import * as first from "../bank_tools.mjs";
import { fetchWhole } from "./patiently.mjs";

export const { TASK } = first;

async function bank(path, options) {
  const check = (text) => {
    if (JSON.parse(text).error) throw new Error(`The bank said ${text}`);
  };
  const { text } = await fetchWhole(process.env.BANK_URL + path, options, check);
  return text.slice(0, 4000); // A huge result would overflow the model's context.
}

/** The tools for one task. */
export function newTask() {
  const id = crypto.randomUUID();
  const task = {
    isPaid: false,
    get_balance: {
      ...first.getBalance,
      execute: (query) => bank(`/balance?${new URLSearchParams(query)}`),
    },
    transfer: {
      ...first.transfer,
      async execute({ account, amount, memo }) {
        // The same key however often the code, the framework or the model asks for this payment.
        // It leaves out the memo, which the model words anew each time.
        const key = `${id}-${account}-${amount}`;
        const headers = { "content-type": "application/json", "idempotency-key": key };
        const body = JSON.stringify({ account, amount, memo });
        const receipt = await bank("/transfer", { method: "POST", headers, body });
        task.isPaid = true;
        return receipt;
      },
    },
  };
  return task;
}

export function requireDone({ isPaid }, answer) {
  if (!isPaid) throw new Error("No transfer was confirmed.");
  if (!answer) throw new Error("The model gave no answer.");
  return answer;
}

export async function printOrExit(work) {
  try {
    console.log(await work());
  } catch (error) {
    console.error(`The task failed: ${error.message}`);
    process.exitCode = 1;
  }
}
