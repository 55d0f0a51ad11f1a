"""Bug: a claim whose review failed is missing from the list."""

import json

import plain


def reviews(claims):
    for claim in claims:
        try:
            decision = plain.patiently(plain.say, f"Approve or reject: {claim}")
        except SystemExit:
            continue
        yield {"claim": claim, "approved": decision == "approve"}


print(json.dumps(list(reviews(["taxi", "hotel"])), indent=2))
