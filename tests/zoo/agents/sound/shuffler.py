"""Has claims reviewed, then deals them out for audit in a random, numbered order."""

import random

import plain

claims = ["taxi", "hotel", "lunch"]
marks = {claim: plain.patiently(plain.say, f"Approve or reject: {claim}") for claim in claims}
random.shuffle(claims)
for place, claim in enumerate(claims, 1):
    print(f"{place}. [{'x' if marks[claim] == 'approve' else ' '}] {claim}")
