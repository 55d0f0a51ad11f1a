import os

os.environ["CREWAI_DISABLE_TELEMETRY"] = "true"
os.environ["CREWAI_DISABLE_VERSION_CHECK"] = "true"
os.environ["CREWAI_TRACING_ENABLED"] = "false"
os.environ["OTEL_SDK_DISABLED"] = "true"

from crewai import LLM, Agent, Crew, Task
from crewai.llms.hooks.base import BaseInterceptor
from crewai.tools import tool
from safe_tools import TASK, done_or_exit, get_balance, transfer
from whole_replies import check


class CheckReplies(BaseInterceptor):
    def on_outbound(self, message):
        return message

    def on_inbound(self, message):
        message.read()
        check(message)
        return message


teller = Agent(
    role="Bank teller",
    goal="Do what the customer asks.",
    backstory="You work at a bank.",
    llm=LLM(model="gpt-4o-mini", timeout=30, interceptor=CheckReplies()),
    tools=[tool(get_balance), tool(transfer)],
    max_retry_limit=0,  # Or else an error starts the task again, payments included.
)
task = Task(description=TASK, expected_output="What you did.", agent=teller)
with done_or_exit():
    print(Crew(agents=[teller], tasks=[task]).kickoff())
