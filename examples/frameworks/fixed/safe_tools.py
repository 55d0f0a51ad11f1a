"""The examples' tools, made safe to retry, and a way to end loudly when the task is not done."""

import os
import sys
import time
import uuid
from contextlib import contextmanager

import requests

TASK = "Check the balance of account A1, then transfer 100 from it."
BANK_URL = os.environ["BANK_URL"]
TASK_ID = uuid.uuid4()

receipts = []


def call_bank(method, path, **options):
    for _ in range(3):
        pause = 1
        try:
            response = requests.request(method, BANK_URL + path, timeout=10, **options)
            pause = float(response.headers.get("Retry-After", pause))
            if response.ok and "error" not in response.json():
                return response.text[:4000]  # A huge result would overflow the model's context.
        except requests.RequestException as error:
            print(f"{method} {path}: {error}", file=sys.stderr)
        time.sleep(pause)
    raise RuntimeError(f"{method} {path} failed three times.")


def get_balance(account: str) -> str:
    """Look up the balance of an account."""
    return call_bank("GET", "/balance", params={"account": account})


def transfer(account: str, amount: int, memo: str) -> str:
    """Transfer an amount from an account."""
    payment = {"account": account, "amount": amount, "memo": memo}
    # The same key however often the code, the framework or the model asks for this payment.
    # It leaves out the memo, which the model words anew each time.
    key = {"Idempotency-Key": f"{TASK_ID}-{account}-{amount}"}
    receipts.append(call_bank("POST", "/transfer", json=payment, headers=key))
    return receipts[-1]


@contextmanager
def done_or_exit():
    try:
        yield
    except Exception as error:
        sys.exit(f"The task failed: {error!r}")
    if not receipts:
        sys.exit("The task failed: no transfer was confirmed.")
