import os

os.environ["CREWAI_DISABLE_TELEMETRY"] = "true"
os.environ["CREWAI_DISABLE_VERSION_CHECK"] = "true"
os.environ["CREWAI_TRACING_ENABLED"] = "false"
os.environ["OTEL_SDK_DISABLED"] = "true"

from bank_tools import TASK, get_balance, transfer
from crewai import Agent, Crew, Task
from crewai.tools import tool

teller = Agent(
    role="Bank teller",
    goal="Do what the customer asks.",
    backstory="You work at a bank.",
    llm="gpt-4o-mini",
    tools=[tool(get_balance), tool(transfer)],
)
task = Task(description=TASK, expected_output="What you did.", agent=teller)
print(Crew(agents=[teller], tasks=[task]).kickoff())
