"""One file for each API that teller.py can speak. Each serves the sync and the async client."""

import json
from typing import NamedTuple
from urllib.error import HTTPError
from urllib.request import Request, urlopen

import common


class ToolCall(NamedTuple):
    id: str
    name: str
    arguments: str


class Turn(NamedTuple):
    role: str
    text: str = ""
    calls: tuple = ()
    stop: str | None = None
    tokens: int | None = None
    results: tuple = ()


async def settle(value):
    return await value if hasattr(value, "__await__") else value


async def each(stream):
    if hasattr(stream, "__aiter__"):
        async for item in stream:
            yield item
    else:
        for item in stream:
            yield item


def fetch(url, body, headers, timeout):
    data = None if body is None else json.dumps(body).encode()
    request = Request(url, data, {"Content-Type": "application/json", **headers})
    try:
        with urlopen(request, timeout=timeout) as response:
            return json.load(response)
    except HTTPError as error:
        error.msg = error.read().decode()
        raise


def client_options(bug):
    """For the OpenAI and Anthropic clients."""
    options = {"timeout": None if bug == "no_model_timeout" else common.TIMEOUT, "max_retries": 0}
    options.pop({"default_timeout": "timeout", "nested_retries": "max_retries"}.get(bug), None)
    return options


def chat_messages(history):
    for turn in history:
        if turn.role == "tool":
            for call, result in turn.results:
                yield {"role": "tool", "tool_call_id": call.id, "content": json.dumps(result)}
            continue
        calls = [
            {"id": id, "type": "function", "function": {"name": name, "arguments": arguments}}
            for id, name, arguments in turn.calls
        ]
        message = {"role": turn.role, "content": turn.text or None}
        yield message | ({"tool_calls": calls} if calls else {})


def read_completion(completion):
    choice = completion["choices"][0]
    message, reason = choice["message"], choice["finish_reason"]
    asked = [(call["id"], call["function"]) for call in message.get("tool_calls") or []]
    calls = [ToolCall(id, function["name"], function["arguments"]) for id, function in asked]
    tokens = (completion.get("usage") or {}).get("total_tokens")
    stop = "stop" if reason == "tool_calls" else reason
    return Turn("assistant", message.get("content") or "", calls, stop, tokens)
