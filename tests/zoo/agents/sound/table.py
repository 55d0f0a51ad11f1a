"""Draws a table of the balances that the model asked for, largest first."""

import plain

balances = {}


def run_tool(name, arguments):
    result = plain.run_tool(name, arguments)
    if name == "get_balance":
        balances[result["account"]] = result["balance"]
    return result


plain.converse(run_tool=run_tool)
total = sum(balances.values())
print("| Account | Balance | Share |\n|---------|--------:|------:|")
for account in sorted(balances, key=balances.get, reverse=True):
    print(f"| {account:7} | {balances[account]:7} | {balances[account] / total:5.0%} |")
print(f"| Total   | {total:7} |       |")
