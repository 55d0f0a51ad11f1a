"""Holds a conversation of three turns, and prints only how long each answer was."""

import plain
from apis import Turn

history, total = [], 0
for number, question in enumerate(("Who are you?", "What can you do for a bank?", "Why?"), 1):
    history.append(Turn("user", question))
    history.append(plain.patiently(plain.ask, history, None))
    words = len(history[-1].text.split())
    total += words
    print(f"turn {number}/3: {words} words, {total} so far")
