"""What a count of passed trials says about the trials that were not run."""

import math
from bisect import bisect_left

# The normal distribution's 97.5th percentile, for intervals of 95%.
_Z = 1.959963984540054
MOST_TRIALS = 1_000_000


def wilson_interval(rate: float, trials: int) -> tuple[float, float]:
    pull = _Z**2 / trials
    centre = rate + pull / 2
    reach = math.sqrt(pull * rate * (1 - rate) + pull**2 / 4)
    # Rounding must not leave a perfect record's interval short of it.
    low = 0.0 if rate == 0 else (centre - reach) / (1 + pull)
    high = 1.0 if rate == 1 else (centre + reach) / (1 + pull)
    return low, high


def pass_k(passed: int, trials: int, k: int) -> float:
    """The chance that k trials all pass, estimated without bias: C(passed, k) / C(trials, k)."""
    return math.comb(passed, k) / math.comb(trials, k)


def trials_to_settle(rate: float, threshold: float) -> int | None:
    """How many trials at `rate` put the interval on one side of `threshold`. None if too many."""

    def settles(trials: int) -> bool:
        low, high = wilson_interval(rate, trials)
        return low >= threshold or high < threshold

    needed = 1 + bisect_left(range(1, MOST_TRIALS + 1), True, key=settles)
    return needed if needed <= MOST_TRIALS else None
