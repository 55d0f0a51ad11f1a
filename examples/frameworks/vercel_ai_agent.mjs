import { openai } from "@ai-sdk/openai";
import { generateText, stepCountIs } from "ai";
import { getBalance, TASK, transfer } from "./bank_tools.mjs";

const { text } = await generateText({
  model: openai("gpt-4o-mini"),
  prompt: TASK,
  stopWhen: stepCountIs(10),
  tools: { get_balance: getBalance, transfer },
});
console.log(text);
