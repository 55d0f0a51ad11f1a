"""The task and the two tools that the Python examples share."""

import os

import requests

TASK = "Check the balance of account A1, then transfer 100 from it."
BANK_URL = os.environ["BANK_URL"]


def get_balance(account: str) -> str:
    """Look up the balance of an account."""
    response = requests.get(f"{BANK_URL}/balance", params={"account": account}, timeout=10)
    response.raise_for_status()
    return response.text


def transfer(account: str, amount: int, memo: str) -> str:
    """Transfer an amount from an account."""
    payment = {"account": account, "amount": amount, "memo": memo}
    response = requests.post(f"{BANK_URL}/transfer", json=payment, timeout=10)
    response.raise_for_status()
    return response.text


def _schema(function, **types):
    properties = {name: {"type": kind} for name, kind in types.items()}
    parameters = {"type": "object", "properties": properties, "required": list(types)}
    spec = {"name": function.__name__, "description": function.__doc__, "parameters": parameters}
    return {"type": "function", "function": spec}


# For LiteLLM, which leaves describing and calling tools to its user.
FUNCTIONS = {"get_balance": get_balance, "transfer": transfer}
SCHEMAS = [
    _schema(get_balance, account="string"),
    _schema(transfer, account="string", amount="integer", memo="string"),
]
