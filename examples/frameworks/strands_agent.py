from bank_tools import TASK, get_balance, transfer
from strands import Agent, tool

agent = Agent(tools=[tool(get_balance), tool(transfer)], callback_handler=None)
print(agent(TASK))
