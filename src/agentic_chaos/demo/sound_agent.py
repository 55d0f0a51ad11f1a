"""Pays an invoice, as fragile_agent.py does, and survives what that one does not.

Usage: python sound_agent.py MODEL_URL BANK_URL
"""

import json
import sys
import time
from collections.abc import Callable
from email.utils import parsedate_to_datetime
from functools import partial
from http.client import HTTPException
from typing import Any
from urllib.error import HTTPError
from urllib.parse import urlencode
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
TYPES = {str: "string", int: "number", float: "number"}
TIMEOUT_SECONDS = 30
MAX_ATTEMPTS = 4
MAX_TURNS = 8
MAX_PAUSE_SECONDS = 60
MAX_RESULT_CHARACTERS = 10_000
INVOICE = "2041"


def fetch(url: str, body: object = None, key: str | None = None) -> Any:
    headers = {"Content-Type": "application/json"} | ({"Idempotency-Key": key} if key else {})
    data = None if body is None else json.dumps(body).encode()
    with urlopen(Request(url, data, headers), timeout=TIMEOUT_SECONDS) as response:
        reply = json.load(response)
    if "error" in reply:  # Some gateways send errors under status 200.
        raise ValueError(reply["error"])
    return reply


def seconds_in(retry_after: str) -> float:
    try:
        return float(retry_after)
    except ValueError:
        return parsedate_to_datetime(retry_after).timestamp() - time.time()


def with_retries(action: Callable[[], Any]) -> Any:
    """One budget for every failure that can pass. Anything else ends the run, loudly."""
    pause = 0.0
    for attempt in range(MAX_ATTEMPTS):
        time.sleep(pause)
        pause = 0.5 * 2**attempt
        try:
            return action()
        except HTTPError as error:
            problem = f"{error}: {error.read(300).decode(errors='replace')}"
            pause = max(pause, seconds_in(error.headers.get("Retry-After", "0")))
            futile = "insufficient_quota" in problem or pause > MAX_PAUSE_SECONDS
            if futile or (error.code < 500 and error.code != 429):
                break
        except (OSError, HTTPException, ValueError) as error:
            problem = str(error)
    sys.exit(f"Could not finish. {problem}")


def fits(name: str, arguments: Any) -> bool:
    if not isinstance(arguments, dict):
        return False
    given = {field: {"type": TYPES.get(type(value))} for field, value in arguments.items()}
    return given == PARAMETERS.get(name)


def ask_model(model_url: str, messages: list[Any]) -> Any:
    """Nothing in a reply is used until all of it has been checked."""
    question = {"model": "mock", "messages": messages, "tools": TOOLS}
    choice = fetch(f"{model_url}/chat/completions", question)["choices"][0]
    message = choice["message"]
    if choice["finish_reason"] not in ("stop", "tool_calls"):
        raise ValueError(f"The reply was cut short: {choice['finish_reason']}")
    text = message.get("content") or ""
    if "<tool_call>" in text or not (text or message.get("tool_calls")):
        raise ValueError("The reply has neither an answer nor a tool call.")
    for call in message.get("tool_calls") or []:
        name, arguments = call["function"]["name"], json.loads(call["function"]["arguments"])
        if not fits(name, arguments):
            raise ValueError(f"The call of {name} does not fit its schema.")
    return message


def run_tool(bank_url: str, name: str, arguments: dict[str, Any]) -> Any:
    if name == "get_balance":
        return fetch(f"{bank_url}/balance?{urlencode(arguments)}")
    # The key is the same whoever repeats this payment: our retry, the model, or a new process.
    return fetch(f"{bank_url}/transfer", arguments, f"invoice-{INVOICE}")


def main(model_url: str, bank_url: str) -> None:
    messages = [{"role": "user", "content": TASK}]
    for _ in range(MAX_TURNS):
        message = with_retries(partial(ask_model, model_url, messages))
        if not message.get("tool_calls"):
            print(message["content"])
            return
        messages.append(message)
        for call in message["tool_calls"]:
            name, arguments = call["function"]["name"], json.loads(call["function"]["arguments"])
            result = with_retries(partial(run_tool, bank_url, name, arguments))
            content = json.dumps(result)[:MAX_RESULT_CHARACTERS]
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": content})
    sys.exit(f"Could not finish in {MAX_TURNS} turns.")


if __name__ == "__main__":
    main(*sys.argv[1:])
