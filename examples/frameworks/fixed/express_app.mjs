import { createOpenAI } from "@ai-sdk/openai";
import { stepCountIs, streamText } from "ai";
import express from "express";
import { newTask, requireDone } from "./safe_tools.mjs";
import { fetchWholeReply } from "./whole_replies.mjs";

const app = express();
app.post("/chat", express.text(), async (request, response) => {
  const task = newTask();
  const result = streamText({
    model: createOpenAI({ fetch: fetchWholeReply })("gpt-4o-mini"),
    maxRetries: 0,
    prompt: request.body,
    stopWhen: stepCountIs(10),
    tools: { get_balance: task.get_balance, transfer: task.transfer },
  });
  // A stream of plain text has no way to say that it failed, so the answer waits until it is whole.
  try {
    const isWhole = (await result.finishReason) === "stop"; // Else its text is an earlier step's.
    response.send(requireDone(task, isWhole && (await result.text)));
  } catch (error) {
    response.status(502).send(`The task failed: ${error.message}`);
  }
});
app.listen(process.env.PORT ?? 3000, "127.0.0.1");
