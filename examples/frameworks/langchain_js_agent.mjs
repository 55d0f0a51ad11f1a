import { ChatOpenAI } from "@langchain/openai";
import { createAgent, tool } from "langchain";
import { getBalance, TASK, transfer } from "./bank_tools.mjs";

const tools = [getBalance, transfer].map(({ name, description, inputSchema, execute }) =>
  tool(execute, { name, description, schema: inputSchema }),
);
const agent = createAgent({ model: new ChatOpenAI({ model: "gpt-4o-mini" }), tools });
const { messages } = await agent.invoke({ messages: [{ role: "user", content: TASK }] });
console.log(messages.at(-1).text);
