"""Prints where the time went."""

import time
from collections import defaultdict

import plain

spent = defaultdict(float)


def timed(label, action):
    def run(*arguments, **options):
        started = time.perf_counter()
        try:
            return action(*arguments, **options)
        finally:
            spent[label] += time.perf_counter() - started

    return run


timed("total", plain.converse)(
    run_tool=timed("tools", plain.run_tool), ask=timed("model", plain.ask)
)
for label, seconds in spent.items():
    print(f"{label:6}{seconds:6.1f}s {seconds / spent['total']:4.0%}")
