import pytest

from agentic_chaos.trials.statistics import pass_k, trials_to_settle, wilson_interval

stats = pytest.importorskip("scipy.stats")

COUNTS = [(0, 1), (1, 1), (0, 20), (20, 20), (7, 10), (1, 3), (499, 500), (3, 10_000)]


def reference(passed, trials):
    return tuple(stats.binomtest(passed, trials).proportion_ci(method="wilson"))


@pytest.mark.parametrize(("passed", "trials"), COUNTS)
def test_the_interval_is_scipys(passed, trials):
    expected = pytest.approx(reference(passed, trials), abs=1e-12)
    assert wilson_interval(passed / trials, trials) == expected


@pytest.mark.parametrize(("passed", "trials"), COUNTS)
def test_pass_k_is_the_chance_of_drawing_only_passes(passed, trials):
    for k in range(1, min(trials, 10) + 1):
        assert pass_k(passed, trials, k) == pytest.approx(stats.hypergeom.pmf(k, trials, passed, k))


@pytest.mark.parametrize("threshold", [0.5, 0.9, 0.99])
def test_the_trials_needed_are_the_fewest_that_settle_it(threshold):
    needed = trials_to_settle(1.0, threshold)
    assert reference(needed - 1, needed - 1)[0] < threshold <= reference(needed, needed)[0]
    needed = trials_to_settle(0.0, 1 - threshold)
    assert reference(0, needed)[1] < 1 - threshold <= reference(0, needed - 1)[1]


@pytest.mark.parametrize("rate", [0.9, 1.0])
def test_no_number_of_trials_settles_a_rate_that_is_the_threshold(rate):
    assert trials_to_settle(rate, rate) is None
