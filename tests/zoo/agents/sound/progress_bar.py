"""Takes a vote of three replies, behind a progress bar that redraws its line."""

import time

import plain

VOTES = 3
started, in_favour = time.monotonic(), 0
for done in range(1, VOTES + 1):
    in_favour += plain.patiently(plain.say, "Approve or reject: a taxi fare") == "approve"
    rate = done / (time.monotonic() - started)
    print(f"\r{'#' * done:{VOTES}}| {done}/{VOTES} [{rate:.2f}it/s]", end="", flush=True)
print(f"\nCarried: {2 * in_favour > VOTES} ({in_favour} for, {VOTES - in_favour} against)")
