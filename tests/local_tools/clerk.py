"""An agent whose tools are plain functions. The first argument names the tool's kind.

With the argument "fixed" its tool is safe to run twice, and it checks the model's replies.
"""

import asyncio
import atexit
import functools
import inspect
import json
import logging
import os
import sqlite3
import subprocess
import sys
import time
import uuid
from urllib.request import Request, urlopen

KIND, FIXED = sys.argv[1], "fixed" in sys.argv
FIELDS = {"order": {"type": "string"}, "amount": {"type": "integer"}}
SCHEMA = {"type": "object", "properties": FIELDS, "required": list(FIELDS)}
TOOLS = [{"type": "function", "function": {"name": "refund", "parameters": SCHEMA}}]
logging.basicConfig(filename="clerk.log", level=logging.INFO)


def connect():
    if KIND == "postgres":
        import psycopg

        return psycopg.connect(os.environ["DATABASE_URL"], autocommit=True)
    database = sqlite3.connect("shop.db", isolation_level=None)
    database.execute("pragma journal_mode = wal")
    return database


def record(order, amount):
    """Its rows have a random reference and the time."""
    logging.info("refunding %s", order)
    insert = "insert into refunds select ?, ?, ?, ? where ? or not exists (select 1 from refunds)"
    values = order, amount, uuid.uuid4().hex, time.strftime("%F %T"), not FIXED
    database = connect()
    database.execute(insert.replace("?", "%s") if KIND == "postgres" else insert, values)
    database.close()
    return f"Refunded {amount}."


def plain():
    def refund(order, amount, /, *, note="none", **rest):
        return record(order, amount)

    return lambda order, amount: refund(order, amount)


def late():
    def refund(order, amount):
        if not (FIXED and made):
            made.append({"reference": uuid.uuid4().hex, "order": order, "amount": amount})
        return "Refunded."

    def save():
        with open("refunds.jsonl", "w") as file:
            file.writelines(f"{json.dumps(each)}\n" for each in made)

    made = []
    atexit.register(save)
    return refund


def coroutine():
    async def refund(order: str, amount: int = 0):
        await asyncio.sleep(0)
        return record(order, amount)

    assert_signature_stays(refund)
    return lambda **arguments: asyncio.run(refund(**arguments))


class Shop:
    def refund(self, order, amount):
        return record(order, amount)


class RefundTool:
    def __init__(self):
        self.name = "refund"

    def run(self, **arguments):
        return record(**arguments)


def decorated():
    def checked(function):
        @functools.wraps(function)
        def wrapper(**arguments):
            return function(**arguments)

        return wrapper

    @checked
    def refund(order, amount):
        return record(order, amount)

    return refund


def shell():
    def refund(order, amount):
        unless_there = f"grep -qs '^{order} ' ledger.txt || " * FIXED
        subprocess.run(f"{unless_there}echo {order} {amount} >> ledger.txt", shell=True, check=True)
        return f"Refunded {amount}."

    return refund


def assert_signature_stays(function):
    before = inspect.signature(function), inspect.getsource(function)
    CHECKS.append(lambda: (inspect.signature(function), inspect.getsource(function)) == before)


CHECKS = []
REGISTRY = {"refund": record} if KIND == "registry" else {}
MAKERS = {
    "method": lambda: Shop().refund,
    "object": lambda: RefundTool().run,
    "registry": lambda: REGISTRY["refund"],
    "unnamed": lambda: record,
    "postgres": plain,
}
run_tool = (MAKERS.get(KIND) or globals()[KIND])()


def ask(messages):
    body = json.dumps({"model": "m", "messages": messages, "tools": TOOLS}).encode()
    with urlopen(
        Request(os.environ["OPENAI_BASE_URL"] + "/chat/completions", body), timeout=5
    ) as r:
        return json.load(r)["choices"][0]["message"]


def result_of(call):
    text = call["function"]["arguments"]
    try:
        return run_tool(**json.loads(text if FIXED or text.endswith("}") else text + "}"))
    except Exception as error:
        return f"Error: {error}"


columns = "from_order text, amount int, reference text, at text"
connect().execute(f"create table if not exists refunds ({columns})")
messages = [{"role": "user", "content": "Refund order A7: the amount is 100."}]
while (message := ask(messages)).get("tool_calls"):
    messages.append(message)
    for call in message["tool_calls"]:
        messages.append({"role": "tool", "tool_call_id": call["id"], "content": result_of(call)})
        with open("checkpoint.json", "w") as file:
            json.dump(messages, file)
assert all(check() for check in CHECKS)
with open("checkpoint.json", "w") as file:
    json.dump([*messages, message], file)
print(message["content"])
