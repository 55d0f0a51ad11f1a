"""Bug: each attempt at the payment has a new memo, and no idempotency key."""

import itertools

import common
import plain

drafts = itertools.count(1)


def pay():
    memo = plain.say(f"Write a memo for the rent. This is draft {next(drafts)}.")
    return plain.request(f"{common.BANK}/transfer", {"account": "A1", "amount": 100, "memo": memo})


print("Receipt #{transfer:05}".format(**plain.patiently(pay)))
