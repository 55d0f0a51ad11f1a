"""The sync loop that the smaller agents share. They differ in what they do around it."""

import json
import os
import time

import common
from apis import Turn, chat_messages, fetch, read_completion


def patiently(action, *arguments):
    for attempt in range(common.ATTEMPTS):
        try:
            return action(*arguments)
        except Exception as error:
            if common.is_permanent(error) or attempt == common.ATTEMPTS - 1:
                raise SystemExit(f"Stopped: {error!r}") from error
            time.sleep(common.pause_after(error, attempt))
    raise AssertionError


def request(url, body=None, key=None):
    headers = {"Idempotency-Key": key} if key else {}
    return common.without_error(fetch(url, body, headers, common.TIMEOUT))


def ask(history, tools=common.CHAT_TOOLS, send=request):
    body = {"model": "m", "messages": list(chat_messages(history))}
    body |= {"tools": tools} if tools else {}
    reply = read_completion(send(os.environ["OPENAI_BASE_URL"] + "/chat/completions", body))
    if reply.stop != "stop" or not (reply.calls or common.is_answer(reply.text)):
        raise ValueError("unusable reply")
    for call in reply.calls:
        common.checked(call.name, call.arguments)
    return reply


def run_tool(name, arguments):
    if name == "get_balance":
        return patiently(request, f"{common.BANK}/balance?account={arguments['account']}")
    return patiently(request, f"{common.BANK}/transfer", arguments, common.key_for(arguments))


def converse(task=common.TASK, run_tool=run_tool, ask=ask):
    history = [Turn("user", task)]
    for _ in range(common.MAX_TURNS):
        reply = patiently(ask, history)
        if not reply.calls:
            return reply.text
        results = [(call, run_tool(call.name, json.loads(call.arguments))) for call in reply.calls]
        history += [reply, Turn("tool", results=results)]
    raise SystemExit("Stopped: too many turns")


def tool_results():
    """Does the task, and gives the last result of each tool by name."""
    results = {}

    def keep(name, arguments):
        results[name] = run_tool(name, arguments)
        return results[name]

    converse(run_tool=keep)
    return results


def say(prompt):
    """One attempt at one question, with no tools."""
    return ask([Turn("user", prompt)], None).text


def balance(account):
    """One attempt."""
    return request(f"{common.BANK}/balance?account={account}")["balance"]
