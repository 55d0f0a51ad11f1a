"""One chaos test's result, as it travels from an xdist worker to the controller."""

from typing import TypedDict

# The attribute of pytest's test report that carries a result from a worker to the controller.
CARRIER = "chaos_result"
# Marks each report of a chaos test, which may not have come as far as a result.
IS_CHAOS = "is_chaos_test"
NO_CALL = "no call was seen: wrap calls with chaos_call, or use intercept=True"


class ChaosResult(TypedDict):
    """Plain data, since it crosses processes."""

    stem: str  # of its files in the report folder
    calls: int
    events: int
    planned_events: int | None  # None unless it was a dry run
    contracts: int
    failures: list[str]  # one line for each contract that did not pass
