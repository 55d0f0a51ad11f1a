"""Each model call and payment is a DBOS step. Run it again to resume."""

import json

from dbos import DBOS, SetWorkflowID
from openai import OpenAI
from payments import TASK, TASK_ID, transfer
from pydantic import TypeAdapter

SCHEMA = TypeAdapter(transfer).json_schema()
TOOLS = [{"type": "function", "function": {"name": "transfer", "parameters": SCHEMA}}]

DBOS(config={"name": "payer", "system_database_url": "sqlite:///dbos.db", "log_level": "ERROR"})
pay = DBOS.step()(transfer)


@DBOS.step()
def ask(messages):
    reply = OpenAI().chat.completions.create(model="gpt-4o-mini", messages=messages, tools=TOOLS)
    return reply.choices[0].message.to_dict()


@DBOS.workflow()
def converse(task):
    messages = [{"role": "user", "content": task}]
    while (message := ask(messages)).get("tool_calls"):
        messages.append(message)
        for call in message["tool_calls"]:
            result = pay(**json.loads(call["function"]["arguments"]))
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": result})
    return message["content"]


DBOS.launch()  # This also takes up the workflows that a dead process left.
with SetWorkflowID(TASK_ID):
    print(DBOS.start_workflow(converse, TASK).get_result())
DBOS.destroy()
