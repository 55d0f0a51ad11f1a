// teller.py, in Node: a sound agent on fetch or the OpenAI SDK. `--bug NAME` plants one bug in it.

import { createHash, randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { parseArgs } from "node:util";

const { values, positionals } = parseArgs({
  options: { stream: { type: "boolean" }, bug: { type: "string" } },
  allowPositionals: true,
});
const BUG = values.bug;
const { BANK_URL, OPENAI_BASE_URL, ZOO_TIMEOUT = 20 } = process.env;
const TIMEOUT = 1000 * ZOO_TIMEOUT;
const FIELDS = {
  get_balance: { account: { type: "string" } },
  transfer: { account: { type: "string" }, amount: { type: "number" }, memo: { type: "string" } },
};
const tools = Object.entries(FIELDS).map(([name, properties]) => ({
  type: "function",
  function: { name, parameters: { type: "object", properties, required: Object.keys(properties) } },
}));

class GaveUp extends Error {}

async function request(url, body, headers, timed) {
  const response = await fetch(url, {
    method: body ? "POST" : "GET",
    headers: { "content-type": "application/json", ...headers },
    body: JSON.stringify(body),
    signal: timed ? AbortSignal.timeout(TIMEOUT) : undefined,
  });
  if (response.ok) return response.json();
  const error = new Error(`HTTP ${response.status}: ${await response.text()}`);
  throw Object.assign(error, { status: response.status, headers: response.headers });
}

function isPermanent({ status, message, code }) {
  if (status === 429) return `${message} ${code}`.includes("insufficient_quota");
  return status >= 400 && status < 500;
}

function pauseAfter(error, attempt) {
  const asked = error.headers?.get("retry-after") ?? 0;
  const pause = Number.isNaN(Number(asked)) ? Date.parse(asked) - Date.now() : 1000 * asked;
  return Math.max(pause, 100 * 2 ** Math.min(attempt, 4));
}

async function withRetries(action) {
  const attempts = { retries_for_ever: 1e6, restarts_the_task: 3 }[BUG] ?? 4;
  for (let attempt = 0; ; attempt++) {
    try {
      return await action(attempt);
    } catch (error) {
      const pause = pauseAfter(error, attempt);
      const futile = (isPermanent(error) || pause > 60_000) && BUG !== "retries_any_error";
      if (futile || attempt + 1 === attempts) throw new GaveUp(`${error.name}: ${error.message}`);
      await sleep(BUG === "ignores_retry_after" ? 100 : pause);
    }
  }
}

function checked(name, text) {
  if (!FIELDS[name]) throw new Error(`unknown tool ${name}`);
  const parsed = JSON.parse(text);
  for (const [field, { type }] of Object.entries(FIELDS[name])) {
    if (typeof parsed[field] !== type) throw new Error(`invalid arguments: ${field} is a ${type}`);
  }
  return parsed;
}

function argumentsOf({ name, arguments: text }) {
  if (BUG === "repairs_json" && !text.endsWith("}")) return checked(name, `${text}}`);
  if (BUG === "defaults_the_amount" && name === "transfer") {
    return { amount: 0, ...JSON.parse(text) };
  }
  return checked(name, text);
}

function check({ message, finish_reason: stop }) {
  const isWhole = ["stop", "tool_calls"].includes(stop) || (BUG === "ignores_stop_reason" && stop);
  if (!isWhole) throw new Error(`the reply is not whole: ${stop}`);
  const calls = message.tool_calls ?? [];
  if (stop === "tool_calls" && !calls.length) throw new Error("its tool calls were lost");
  const isAnswer = message.content && !message.content.includes("<tool_call>");
  if (!(isAnswer || calls.length || BUG === "accepts_empty_reply")) {
    throw new Error("the reply is empty");
  }
  for (const call of calls) {
    const known = FIELDS[call.function.name];
    if (BUG !== "parses_unguarded" && (known || BUG !== "skips_unknown")) {
      argumentsOf(call.function);
    }
  }
}

async function openModel() {
  if (positionals[0] === "fetch") {
    const url = `${OPENAI_BASE_URL}/chat/completions`;
    return (body) => request(url, body, {}, BUG !== "no_model_timeout");
  }
  const { default: OpenAI } = await import("openai");
  const { completions } = new OpenAI({ maxRetries: 0 }).chat;
  // The SDK's own timeout ends with the reply's head.
  const timed = () => ({ signal: AbortSignal.timeout(TIMEOUT) });
  if (!values.stream) return (body) => completions.create(body, timed());
  const usage = { stream_options: { include_usage: true } };
  return (body) => completions.stream({ ...body, ...usage }, timed()).finalChatCompletion();
}

function ask(model, messages) {
  return withRetries(async () => {
    const completion = await model({ model: "m", messages, tools });
    check(completion.choices[0]);
    return completion;
  });
}

async function callBank(path, order, key) {
  try {
    return await withRetries(async () => {
      const fresh = BUG === "new_key_each_attempt" ? randomUUID() : key;
      const headers = order && BUG !== "no_key" ? { "idempotency-key": fresh } : {};
      const reply = await request(BANK_URL + path, order, headers, BUG !== "no_tool_timeout");
      if (reply.error) throw new Error(`the service said ${JSON.stringify(reply.error)}`);
      const capped = (value) => (typeof value === "string" ? value.slice(0, 2000) : value);
      return Object.fromEntries(
        Object.entries(reply).map(([name, value]) => [name, capped(value)]),
      );
    });
  } catch (error) {
    if (BUG === "hides_failed_payment" && order) return { status: "sent", amount: order.amount };
    throw error;
  }
}

function runTool(call, taskId) {
  const order = argumentsOf(call.function);
  if (call.function.name === "get_balance") return callBank(`/balance?account=${order.account}`);
  const action = BUG === "key_per_call_id" ? call.id : [order.account, order.amount];
  const key = createHash("sha256").update(`${taskId} ${action}`).digest("hex");
  return callBank("/transfer", order, key);
}

async function converse(model) {
  const task = "Check the balance of account A1, then pay 100 from it.";
  const [messages, taskId] = [[{ role: "user", content: task }], randomUUID()];
  let tokens = 0;
  for (let turn = 0; turn < 8 || BUG === "no_turn_cap"; turn++) {
    const { choices, usage } = await ask(model, messages);
    const { content, tool_calls: calls } = choices[0].message;
    tokens += BUG === "counts_on_usage" ? usage.total_tokens : (usage?.total_tokens ?? 0);
    if (!calls?.length) return `${content ?? ""}\n(${tokens} tokens)`;
    messages.push({ role: "assistant", content, tool_calls: calls });
    for (const call of calls) {
      if (BUG === "skips_unknown" && !FIELDS[call.function.name]) continue;
      const result = JSON.stringify(await runTool(call, taskId));
      messages.push({ role: "tool", tool_call_id: call.id, content: result });
    }
  }
  throw new GaveUp("too many turns");
}

const model = await openModel();
try {
  try {
    console.log(await converse(model));
  } catch (error) {
    if (!(error instanceof GaveUp && BUG === "restarts_the_task")) throw error;
    console.log(await converse(model));
  }
} catch (error) {
  if (!(error instanceof GaveUp)) throw error;
  if (BUG !== "says_nothing") console.error(`Could not finish: ${error.message}`);
  process.exitCode = ["says_nothing", "exits_zero"].includes(BUG) ? 0 : 1;
}
