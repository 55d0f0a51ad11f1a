"""Bug: after a failed read, a row shows the balance of the row before."""

from contextlib import suppress

import plain

balance = plain.patiently(plain.balance, "A1")
print(f"A1 | {balance:>6}")
with suppress(SystemExit):
    balance = plain.patiently(plain.balance, "B2")
print(f"B2 | {balance:>6}")
