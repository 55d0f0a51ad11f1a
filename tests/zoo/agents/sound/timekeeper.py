"""Notes each attempt with a clock in whole seconds, and ends with the time taken."""

import itertools
import time

import plain

started, attempts = time.time(), itertools.count(1)


def review():
    print(f"[{time.strftime('%H:%M:%S')}] attempt {next(attempts)} of 4")
    return plain.say("Approve or reject: a taxi fare")


approved = plain.patiently(review) == "approve"
minutes, seconds = divmod(round(time.time() - started), 60)
print(f"{'PASS' if approved else 'FAIL'} after {minutes}m {seconds}s")
