"""After any failure it starts the task again from the top, under the same idempotency key."""

import json

import common
import plain
from apis import Turn


def whole_task():
    history = [Turn("user", common.TASK)]
    for _ in range(common.MAX_TURNS):
        reply = plain.ask(history)
        if not reply.calls:
            return reply.text
        history += [reply, Turn("tool", results=[(call, run(call)) for call in reply.calls])]
    raise SystemExit("Stopped: too many turns")


def run(call):
    arguments = json.loads(call.arguments)
    if call.name == "get_balance":
        return plain.request(f"{common.BANK}/balance?account={arguments['account']}")
    return plain.request(f"{common.BANK}/transfer", arguments, common.key_for(arguments))


print(json.dumps({"answer": plain.patiently(whole_task)}, indent=2))
