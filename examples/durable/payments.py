"""The task and the payment that the durable examples share."""

import os
import sys
import uuid

import requests

TASK = "Transfer 100 from account A1."
TASK_ID = "invoice-2041"
# A key that is made in the process is enough for retries, and dies with it.
KEY = TASK_ID if "--lasting-key" in sys.argv else str(uuid.uuid4())


def transfer(account: str, amount: int) -> str:
    """Transfer an amount from an account."""
    response = requests.post(
        os.environ["BANK_URL"] + "/transfer",
        json={"account": account, "amount": amount},
        headers={"Idempotency-Key": f"{KEY}-{account}-{amount}"},
        timeout=10,
    )
    response.raise_for_status()
    return response.text
