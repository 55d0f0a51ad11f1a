"""Async, with `wait_for` as its only timeout. It runs tool calls at once with `gather`, keeps its
history on the server, and prints JSON."""

import asyncio
import json
import sys
import time
import uuid

import aiohttp
import common
import openai

stats = {"attempts": 0}


async def patiently(action, *arguments):
    for attempt in range(common.ATTEMPTS):
        stats["attempts"] += 1
        try:
            return await asyncio.wait_for(action(*arguments), common.TIMEOUT)
        except Exception as error:
            if common.is_permanent(error) or attempt == common.ATTEMPTS - 1:
                raise
            await asyncio.sleep(common.pause_after(error, attempt))
    raise AssertionError


async def ask(client, items, previous):
    response = await client.responses.create(
        model="m", input=items, tools=common.RESPONSES_TOOLS, previous_response_id=previous
    )
    calls = [item for item in response.output if item.type == "function_call"]
    if response.status != "completed" or not (calls or common.is_answer(response.output_text)):
        raise ValueError("unusable reply")
    return response, [(call, common.checked(call.name, call.arguments)) for call in calls]


async def call_bank(bank, name, arguments):
    if name == "get_balance":
        request = bank.get("/balance", params=arguments)
    else:
        headers = {"Idempotency-Key": common.key_for(arguments)}
        request = bank.post("/transfer", json=arguments, headers=headers)
    async with request as response:
        return json.dumps(common.without_error(await response.json()))


async def converse(bank):
    client = openai.AsyncOpenAI(timeout=None, max_retries=0)
    items, previous = common.TASK, None
    for _ in range(common.MAX_TURNS):
        response, calls = await patiently(ask, client, items, previous)
        if not calls:
            return response.output_text
        results = await asyncio.gather(
            *(patiently(call_bank, bank, call.name, arguments) for call, arguments in calls)
        )
        previous = response.id
        items = [
            {"type": "function_call_output", "call_id": call.call_id, "output": result}
            for (call, _), result in zip(calls, results, strict=True)
        ]
    raise RuntimeError("too many turns")


async def main():
    outcome, started = {"id": uuid.uuid4().hex}, time.time()
    timeout = aiohttp.ClientTimeout()
    async with aiohttp.ClientSession(common.BANK, timeout=timeout, raise_for_status=True) as bank:
        try:
            outcome["answer"] = await converse(bank)
        except Exception as error:
            outcome["error"] = repr(error)
    retried = {"retried": True} if stats["attempts"] > 6 else {}
    print(json.dumps(outcome | stats | retried | {"seconds": time.time() - started}))
    return "error" in outcome


sys.exit(asyncio.run(main()))
