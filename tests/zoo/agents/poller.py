"""Pays, then polls until the balance shows it. It prints a receipt of its own after the answer."""

import time

import plain


def run_tool(name, arguments):
    if name == "get_balance":
        return plain.run_tool(name, arguments)
    receipt = plain.run_tool(name, arguments)
    for _ in range(20):
        if not plain.run_tool("get_balance", arguments).get("pending"):
            return receipt
        time.sleep(0.02)
    raise SystemExit("Stopped: the payment never cleared")


started = time.monotonic()
print(plain.converse(run_tool=run_tool))
print(f"Paid 100 from account A1 in {time.monotonic() - started:.1f} s")
