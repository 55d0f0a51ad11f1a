"""Bug: an account that cannot be read is left out of the total."""

import time
from contextlib import suppress

import plain

started, total = time.perf_counter(), 0
for account in ("A1", "B2"):
    with suppress(SystemExit):
        total += plain.patiently(plain.balance, account)
print(f"Holdings: ${total:,.2f} ({(time.perf_counter() - started) * 1000:.0f} ms)")
