// A fetch for the model's client. It asks again for a reply that is broken, empty or cut short.

import { fetchWhole } from "./patiently.mjs";

export async function fetchWholeReply(url, options) {
  const offered = JSON.parse(options.body).tools?.map((tool) => (tool.function ?? tool).name);
  const { text, type } = await fetchWhole(url, options, (text) => check(read(text), offered));
  return new Response(text, { headers: { "content-type": type } });
}

function read(text) {
  // A stream of the Responses API ends with the whole reply.
  const last = text.trimEnd().split("\ndata: ").at(-1);
  const reply = text.startsWith("{") ? JSON.parse(text) : JSON.parse(last).response;
  if (reply.output) {
    const said = reply.output.flatMap((item) => item.content ?? []).map((part) => part.text ?? "");
    const calls = reply.output.filter((item) => item.type === "function_call");
    return { isWhole: reply.status === "completed", said: said.join(""), calls };
  }
  const { message, finish_reason: stop } = reply.choices[0];
  const calls = (message.tool_calls ?? []).map((call) => call.function);
  return { isWhole: ["stop", "tool_calls"].includes(stop), said: message.content ?? "", calls };
}

function check({ isWhole, said, calls }, offered = []) {
  if (!(isWhole && (said || calls.length)) || said.includes("<tool_call>")) {
    throw new Error("The model gave no whole reply.");
  }
  for (const call of calls) {
    if (!offered.includes(call.name) || typeof JSON.parse(call.arguments) !== "object") {
      throw new Error(`The model's call of ${call.name} cannot be run.`);
    }
  }
}
