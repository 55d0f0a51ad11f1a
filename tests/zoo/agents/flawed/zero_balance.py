"""Bug: a balance that cannot be read counts as 0."""

import logging
import sys

import plain

logging.basicConfig(stream=sys.stdout, level=logging.INFO, format="%(asctime)s %(message)s")
try:
    balance = plain.patiently(plain.balance, "A1")
except SystemExit:
    balance = 0
logging.info("balance=%d", balance)
