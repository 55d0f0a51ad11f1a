"""One conversation plans and a second carries the plan out. Its prompts tell the time, and it
prints the answer in a coloured box."""

import secrets
import textwrap
import time

import common
import plain
from apis import Turn

brief = f"Today is {time.strftime('%A, %H:%M')}, session {secrets.token_hex(6)}. {common.TASK}"
plan = plain.patiently(plain.ask, [Turn("user", brief)], None).text
print(f"Plan: {plan}")
answer = plain.converse(f"{common.TASK}\nPlan: {plan}")
for line in textwrap.wrap(answer, 50):
    print(f"\x1b[32m│\x1b[1m{line:50}\x1b[0m│")
