import { createOpenAI } from "@ai-sdk/openai";
import { generateText, stepCountIs } from "ai";
import { newTask, printOrExit, requireDone, TASK } from "./safe_tools.mjs";
import { fetchWholeReply } from "./whole_replies.mjs";

await printOrExit(async () => {
  const task = newTask();
  const { text } = await generateText({
    model: createOpenAI({ fetch: fetchWholeReply })("gpt-4o-mini"),
    maxRetries: 0,
    prompt: TASK,
    stopWhen: stepCountIs(10),
    tools: { get_balance: task.get_balance, transfer: task.transfer },
  });
  return requireDone(task, text);
});
