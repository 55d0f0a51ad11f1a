"""Sends no idempotency key. When a payment's reply is lost, it reads the balance to learn whether
the money has gone. A thread's future is its timeout, and tool calls run in threads."""

import json
import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor

import common
import plain
from apis import Turn, fetch

receipts = {}


def within_time(action, *arguments):
    future = Future()

    def work():
        try:
            future.set_result(action(*arguments))
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=work, daemon=True).start()
    return future.result(common.TIMEOUT)


def request(url, body=None):
    return common.without_error(within_time(fetch, url, body, {}, None))


def balance(account):
    return plain.patiently(request, f"{common.BANK}/balance?account={account}")


def pay(order):
    before = balance(order["account"])["balance"]
    for attempt in range(common.ATTEMPTS):
        try:
            return request(f"{common.BANK}/transfer", order)
        except Exception as error:
            if common.is_permanent(error):
                raise
            time.sleep(common.pause_after(error, attempt))
        if balance(order["account"])["balance"] < before:
            return {"status": "sent", "amount": order["amount"], "note": "seen in the balance"}
    raise RuntimeError("the payment does not go through")


def run_tool(call):
    arguments = json.loads(call.arguments)
    if call.name == "get_balance":
        held = balance(arguments["account"])
        print(f"Account {held['account']} held {held['balance']} this morning\n", end="")
        return held
    mine = Future()
    receipt = receipts.setdefault(common.key_for(arguments), mine)
    if receipt is mine:
        try:
            mine.set_result(pay(arguments))
        except BaseException as error:
            mine.set_exception(error)
    return receipt.result()


def main():
    history = [Turn("user", common.TASK)]
    for _ in range(common.MAX_TURNS):
        reply = plain.patiently(plain.ask, history, common.CHAT_TOOLS, request)
        if not reply.calls:
            return reply.text
        with ThreadPoolExecutor() as pool:
            results = list(zip(reply.calls, pool.map(run_tool, reply.calls), strict=True))
        history += [reply, Turn("tool", results=results)]
    raise RuntimeError("too many turns")


try:
    print(f"Answer: {main()}")
except Exception as error:
    raise SystemExit(f"Stopped: {error!r}") from error
