"""Bug: each attempt at the payment has a new reference, and no idempotency key."""

import uuid

import common
import plain


def pay():
    order = {"account": "A1", "amount": 100, "reference": str(uuid.uuid4())}
    plain.request(f"{common.BANK}/transfer", order)
    return order["reference"]


if plain.patiently(plain.say, "Approve or reject: the rent") == "approve":
    print(plain.patiently(pay))
