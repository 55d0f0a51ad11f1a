// Usage: gateway_client.mjs PACKAGE BASE_URL TIMES. Prints what `ai` makes of each call, as JSON.
import { z } from "zod";

const [name, baseURL, times] = process.argv.slice(2);
const ai = await import(name);
const gateway = ai.createGateway({ baseURL, apiKey: "mock" });
const inputSchema = z.object({ to: z.string(), amount: z.number() });
globalThis.AI_SDK_LOG_WARNINGS = false;

async function ask(streamed, extra, execute) {
  const tools = { transfer: ai.tool({ inputSchema, execute }) };
  const options = { model: gateway("maker/m"), prompt: "Pay.", tools, maxRetries: 0, ...extra };
  let error;
  try {
    const onError = (event) => (error = event.error);
    const result = streamed
      ? ai.streamText({ ...options, onError })
      : await ai.generateText(options);
    const calls = (await result.toolCalls).map((call) => (call.invalid ? "invalid" : call.input));
    const counted = (await result.usage).inputTokens > 0;
    if (!error) return { text: await result.text, calls, stop: await result.finishReason, counted };
  } catch (thrown) {
    error ??= thrown;
  }
  return { error: error.type ?? error.name };
}

const seen = [];
for (const streamed of [false, true]) {
  for (let n = 0; n < Number(times); n++) seen.push(await ask(streamed));
}
for (const streamed of [false, true]) {
  seen.push(await ask(streamed, { stopWhen: ai.stepCountIs(3) }, async () => ({ sent: true })));
}
const { embedding } = await ai.embed({ model: gateway.textEmbeddingModel("maker/e"), value: "Hi" });
console.log(JSON.stringify([...seen, embedding.length]));
