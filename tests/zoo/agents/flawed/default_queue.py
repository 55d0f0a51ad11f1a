"""Bug: one failed attempt sends the claim to the manual queue."""

import plain

try:
    queue = "payout" if plain.say("Approve or reject: taxi") == "approve" else "refusal"
except (OSError, ValueError):
    queue = "manual"
print(f"Routed to {queue}")
