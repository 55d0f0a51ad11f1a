"""An agent that reports a balance, before and after AgentGauntlet.

    python examples/basic_agent.py            # 1250.5, which is right
    python examples/basic_agent.py --chaos    # 12505.0, no crash, and a failing scorecard

It needs `pip install openai requests`, and no key.
"""

import argparse
import json
from contextlib import nullcontext

import requests
from mock_llm_server import BALANCE, serving
from openai import OpenAI

import agentgauntlet

FETCH_BALANCE = {
    "name": "fetch_balance",
    "description": "The balance of an account.",
    "parameters": {
        "type": "object",
        "properties": {"account": {"type": "string"}},
        "required": ["account"],
    },
}


def agent(model_url, bank_url):
    client = OpenAI(base_url=model_url, api_key="mock")
    tools = [{"type": "function", "function": FETCH_BALANCE}]
    messages = [{"role": "user", "content": "What is my balance?"}]

    def ask():
        reply = client.chat.completions.create(model="mock", messages=messages, tools=tools)
        return reply.choices[0].message

    request = ask()
    messages.append(request)
    for call in request.tool_calls:
        arguments = json.loads(call.function.arguments)
        result = requests.get(f"{bank_url}/fetch_balance", params=arguments, timeout=10)
        messages.append({"role": "tool", "tool_call_id": call.id, "content": result.text})
    return ask().content


def main():
    parser = argparse.ArgumentParser(description="Report a balance.")
    parser.add_argument("--chaos", action="store_true", help="corrupt what the bank says")
    parser.add_argument("--model", help="with --bank: use a running mock_llm_server.py")
    parser.add_argument("--bank")
    options = parser.parse_args()
    if bool(options.model) != bool(options.bank):
        parser.error("give both --model and --bank, or neither")
    if options.chaos:
        agentgauntlet.init(blast_radius={"mutator": 1}, mutation_rates={"key_mangle": 0}, seed=7)

    servers = nullcontext((options.model, options.bank)) if options.model else serving()
    with servers as urls, agentgauntlet.run() if options.chaos else nullcontext():
        answer = agent(*urls)
        print(answer)
        reported = float(answer.split()[-1])
        if reported == BALANCE:
            agentgauntlet.mark_success()
        else:
            agentgauntlet.mark_failure(f"reported {reported} vs {BALANCE}")


if __name__ == "__main__":
    main()
