import os

os.environ["PYDANTIC_AI_NO_VERSION_CHECK"] = "1"

from pydantic_ai import Agent
from pydantic_ai.models.openai import OpenAIResponsesModel
from pydantic_ai.providers.openai import OpenAIProvider
from safe_tools import TASK, done_or_exit, get_balance, transfer
from whole_replies import checking_http_client

provider = OpenAIProvider(http_client=checking_http_client())
model = OpenAIResponsesModel("gpt-4o-mini", provider=provider, settings={"timeout": 30})
agent = Agent(model, tools=[get_balance, transfer])
with done_or_exit():
    print(agent.run_sync(TASK).output)
