// agentic-chaos explore --serve 'node express_app.mjs' -- node express_client.mjs

import { openai } from "@ai-sdk/openai";
import { stepCountIs, streamText } from "ai";
import express from "express";
import { getBalance, transfer } from "./bank_tools.mjs";

const app = express();
app.post("/chat", express.text(), (request, response) => {
  const result = streamText({
    model: openai("gpt-4o-mini"),
    prompt: request.body,
    stopWhen: stepCountIs(10),
    tools: { get_balance: getBalance, transfer },
  });
  result.pipeTextStreamToResponse(response);
});
app.listen(process.env.PORT ?? 3000, "127.0.0.1");
