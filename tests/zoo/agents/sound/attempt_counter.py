"""Says how many attempts at the model it needed."""

from collections import Counter

import plain

counts = Counter()


def ask(history):
    counts["attempts"] += 1
    reply = plain.ask(history)
    counts["replies"] += 1
    return reply


plain.converse(ask=ask)
print(f"attempts={counts['attempts']} retries={counts['attempts'] - counts['replies']}")
