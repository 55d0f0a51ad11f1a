"""Probes the bank first, but needs no answer. It prints a digest of the receipt."""

import hashlib
import sys

import plain

try:
    plain.balance("B2")
except (OSError, ValueError):
    print("the probe failed; going on", file=sys.stderr)
receipt = plain.tool_results()["transfer"]
print(hashlib.sha256(repr(sorted(receipt.items())).encode()).hexdigest()[:12])
