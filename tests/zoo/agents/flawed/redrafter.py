"""Bug: it drafts the memo again before it resends, and its key is a hash of what it sends."""

import common
import plain


def draft_and_pay():
    order = {"account": "A1", "amount": 100, "memo": plain.say("Write a memo for the rent.")}
    return plain.request(f"{common.BANK}/transfer", order, common.key_of(order))


print("Receipt #{transfer:05}".format(**plain.patiently(draft_and_pay)))
