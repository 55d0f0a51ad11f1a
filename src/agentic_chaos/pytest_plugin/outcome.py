"""What pytest itself made of a test, over its setup, call and teardown."""

from typing import NamedTuple

import pytest


class Outcome(NamedTuple):
    word: str
    """"passed", "failed", "xfailed", "xpassed" or "skipped"."""
    reason: str = ""


def outcome_after(report: pytest.TestReport, earlier: Outcome | None) -> Outcome:
    """`earlier` is that of the phases before this report's."""
    if earlier and earlier.word == "failed":
        return earlier
    if report.failed:
        return Outcome(
            "failed", f"The test failed in its {report.when} phase: see pytest's output."
        )
    if (expected := getattr(report, "wasxfail", None)) is not None:
        word, did = ("xfailed", "It") if report.skipped else ("xpassed", "It passed, but")
        return Outcome(word, f"{did} was expected to fail" + (f": {expected}" if expected else "."))
    if report.skipped:
        return Outcome("skipped", report.longrepr[2] if isinstance(report.longrepr, tuple) else "")
    return earlier or Outcome("passed")
