import { ChatOpenAI } from "@langchain/openai";
import { createAgent, tool } from "langchain";
import { newTask, printOrExit, requireDone, TASK } from "./safe_tools.mjs";
import { fetchWholeReply } from "./whole_replies.mjs";

await printOrExit(async () => {
  const task = newTask();
  const tools = [task.get_balance, task.transfer].map(
    ({ name, description, inputSchema, execute }) =>
      tool(execute, { name, description, schema: inputSchema }),
  );
  const configuration = { fetch: fetchWholeReply };
  const model = new ChatOpenAI({ model: "gpt-4o-mini", maxRetries: 0, configuration });
  const agent = createAgent({ model, tools });
  const { messages } = await agent.invoke({ messages: [{ role: "user", content: TASK }] });
  return requireDone(task, messages.at(-1).text);
});
