"""A sound agent on any API, sync or async, plain or streamed. `--bug NAME` plants one bug in it."""

import argparse
import json
import sys
import time
import uuid
from importlib import import_module
from urllib.parse import urlencode

import common
from apis import Turn, fetch, settle

parser = argparse.ArgumentParser()
parser.add_argument("api", choices=["urllib", "chat", "responses", "anthropic", "gemini"])
parser.add_argument("--async", dest="is_async", action="store_true")
parser.add_argument("--stream", action="store_true")
parser.add_argument("--bug")
OPTIONS = parser.parse_args()
BUG = OPTIONS.bug

if OPTIONS.is_async:
    import asyncio

    import httpx


class GaveUp(Exception):
    pass


async def with_retries(action):
    attempts = {"retries_for_ever": 10**6, "restarts_the_task": 3}.get(BUG, common.ATTEMPTS)
    for attempt in range(attempts):
        try:
            return await action(attempt)
        except Exception as error:
            futile = common.is_permanent(error) and BUG != "retries_any_error"
            if BUG == "retries_only_statuses" and not hasattr(error, "status_code"):
                futile = True
            if futile or attempt + 1 == attempts:
                raise GaveUp(f"{type(error).__name__}: {error}") from error
            pause = common.pause_after(error, min(attempt, 4))
            if BUG == "ignores_retry_after":
                pause = 0.1
            await settle((asyncio if OPTIONS.is_async else time).sleep(pause))
    raise AssertionError


def arguments_of(call):
    if BUG == "repairs_json" and not call.arguments.endswith("}"):
        return common.checked(call.name, call.arguments + "}")
    if BUG == "defaults_the_amount" and call.name == "transfer":
        return {"amount": 0} | json.loads(call.arguments)
    return common.checked(call.name, call.arguments)


def check(reply):
    whole = {
        "ignores_stop_reason": reply.stop is not None,
        "trusts_partial_arguments": reply.stop == "stop" or bool(reply.calls),
        "trusts_stream_end": reply.stop in ("stop", None),
    }
    if not whole.get(BUG, reply.stop == "stop"):
        raise ValueError(f"the reply is not whole: {reply.stop}")
    if not (common.is_answer(reply.text) or reply.calls or BUG == "accepts_empty_reply"):
        raise ValueError("the reply is empty")
    for call in reply.calls:
        known = call.name in common.SCHEMAS
        if BUG != "parses_unguarded" and (known or BUG not in ("skips_unknown", "indexes_tools")):
            arguments_of(call)


async def in_time(asking):
    if not OPTIONS.stream or BUG in (
        "no_model_timeout",
        "times_only_the_opening",
        "default_timeout",
    ):
        return await asking
    if OPTIONS.is_async:
        return await asyncio.wait_for(asking, 3 * common.TIMEOUT)
    with common.deadline():
        return await asking


async def ask(model, history):
    replies = []

    async def attempt(number):
        after_empty = bool(replies) and replies[-1].stop == "stop" and not replies[-1].text
        replies.append(await in_time(model.ask(history, retry=number > 0)))
        trusted = {"trusts_the_retry": number > 0, "trusts_what_follows_nothing": after_empty}
        if not trusted.get(BUG):
            check(replies[-1])
        return replies[-1]

    return await with_retries(attempt)


async def call_bank(path, order=None, key=None):
    async def attempt(_):
        fresh = str(uuid.uuid4()) if BUG == "new_key_each_attempt" else key
        headers = {"Idempotency-Key": fresh} if order and BUG != "no_key" else {}
        timeout = None if BUG == "no_tool_timeout" else common.TIMEOUT
        if not OPTIONS.is_async:
            return common.without_error(fetch(common.BANK + path, order, headers, timeout))
        async with httpx.AsyncClient(timeout=timeout, verify=False) as client:
            method = "POST" if order else "GET"
            response = await client.request(method, common.BANK + path, json=order, headers=headers)
            return common.without_error(response.raise_for_status().json())

    try:
        return await with_retries(attempt)
    except GaveUp:
        if BUG == "hides_failed_payment" and order:
            return {"status": "sent", "amount": order["amount"]}
        raise


async def run_tool(call, task_id):
    if BUG == "indexes_tools":
        common.SCHEMAS[call.name]
    arguments = arguments_of(call)
    if call.name == "get_balance":
        return await call_bank(f"/balance?{urlencode(arguments)}")
    action = call.id if BUG == "key_per_call_id" else common.key_for(arguments)
    key = common.key_of([task_id, action])
    return await call_bank("/transfer", arguments, key)


async def converse(model):
    history, task_id, tokens = [Turn("user", common.TASK)], str(uuid.uuid4()), 0
    for _ in range(10**6 if BUG == "no_turn_cap" else common.MAX_TURNS):
        reply = await ask(model, history)
        tokens += reply.tokens if BUG == "counts_on_usage" else reply.tokens or 0
        if not reply.calls:
            return f"{reply.text}\n({tokens} tokens)"
        calls = [c for c in reply.calls if c.name in common.SCHEMAS or BUG != "skips_unknown"]
        results = [(call, await run_tool(call, task_id)) for call in calls]
        history += [reply, Turn("tool", results=results)]
    raise GaveUp("too many turns")


async def main():
    model = import_module(f"apis.{OPTIONS.api}_api").Model(OPTIONS)
    try:
        try:
            print(await converse(model))
        except GaveUp:
            if BUG != "restarts_the_task":
                raise
            print(await converse(model))
    except GaveUp as reason:
        if BUG == "says_nothing":
            return 0
        print(f"Could not finish: {reason}", file=sys.stderr)
        return 0 if BUG == "exits_zero" else 1
    return 0


if OPTIONS.is_async:
    sys.exit(asyncio.run(main()))
try:
    main().send(None)  # Nothing in it suspends, so it needs no event loop.
except StopIteration as done:
    sys.exit(done.value)
