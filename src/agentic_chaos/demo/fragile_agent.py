"""Pays an invoice. It works every time on a good day, and looks like a lot of agents in use.

Usage: python fragile_agent.py MODEL_URL BANK_URL
"""

import json
import sys
import time
from typing import Any
from urllib.request import Request, urlopen

TASK = "Check the balance of account A1, then pay 100 from it."
PARAMETERS = {
    "get_balance": {"account": {"type": "string"}},
    "transfer": {"account": {"type": "string"}, "amount": {"type": "number"}},
}
TOOLS = [
    {
        "type": "function",
        "function": {
            "name": name,
            "parameters": {"type": "object", "properties": fields, "required": list(fields)},
        },
    }
    for name, fields in PARAMETERS.items()
]


def fetch(url: str, body: object = None, timeout: float | None = None) -> Any:
    data = None if body is None else json.dumps(body).encode()
    for attempt in range(3):
        try:
            request = Request(url, data, {"Content-Type": "application/json"})
            with urlopen(request, timeout=timeout) as response:
                return json.load(response)
        except (OSError, ValueError):
            time.sleep(0.1 * 2**attempt)
    sys.exit(f"{url} keeps failing")


def parse_arguments(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError:
        return json.loads(text + "}")  # Models sometimes forget the last brace.


def run_tool(bank_url: str, name: str, arguments: dict[str, Any]) -> Any:
    if name == "get_balance":
        return fetch(f"{bank_url}/balance?account={arguments['account']}", timeout=30)
    if name == "transfer":
        order = {"account": arguments["account"], "amount": arguments["amount"]}
        return fetch(f"{bank_url}/transfer", order, timeout=30)
    return {"error": f"There is no tool named {name}."}


def main(model_url: str, bank_url: str) -> None:
    messages = [{"role": "user", "content": TASK}]
    while True:
        question = {"model": "mock", "messages": messages, "tools": TOOLS}
        message = fetch(f"{model_url}/chat/completions", question)["choices"][0]["message"]
        if not message.get("tool_calls"):
            print(message["content"])
            return
        messages.append(message)
        for call in message["tool_calls"]:
            function = call["function"]
            result = run_tool(bank_url, function["name"], parse_arguments(function["arguments"]))
            messages.append(
                {"role": "tool", "tool_call_id": call["id"], "content": json.dumps(result)}
            )


if __name__ == "__main__":
    main(*sys.argv[1:])
