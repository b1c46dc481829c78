import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tissuebench.bench.gate.judging import Paired, judge_all


def judged(before, after, **options):
    options = {"tolerance": 0.02, "headline": True, "worst": 0} | options
    return judge_all([Paired(np.array(before), np.array(after), **options)])[0]


def verdict(before, after, **options):
    return judged(before, after, **options).verdict


def noise(rng, checks, replicates):
    """Eight metrics of each check, with a deviation of 1 and a correlation of 0.8."""
    shared, own = (rng.normal(size=(checks, metrics, replicates)) for metrics in (1, 8))
    return 0.8**0.5 * shared + 0.2**0.5 * own


def share_failed(before, after):
    """Of checks whose first metric is the headline."""
    checks = (
        [Paired(*pair, 0.02, n == 0, worst=0) for n, pair in enumerate(zip(*check, strict=True))]
        for check in zip(before, after, strict=True)
    )
    return np.mean([any(j.verdict == "regressed" for j in judge_all(check)) for check in checks])


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        ([0.3, 0.6, 0.9], [0.3, 0.6, 0.9], "unchanged"),
        ([0.3, 0.6, 0.9], [0.29, 0.59, 0.89], "unchanged"),
        ([0.3, 0.6, 0.9], [0.28, 0.58, 0.88], "unchanged"),  # the tolerance itself passes
        ([0.3, 0.6, 0.9], [0.25, 0.55, 0.85], "regressed"),  # only pairing sees this
        ([0.3, 0.6, 0.9], [0.35, 0.65, 0.95], "improved"),
        ([0.5, 0.6, 0.7], [0.6, 0.4, 0.65], "inconclusive"),
        (
            [0.5, 0.6, 0.7],
            [0.7, 0.6, 0.5],
            "inconclusive",
        ),  # the same mean, but it could hide a fall
        ([1.0, 1.0, 1.0], [1.0, 1.0, 0.9], "inconclusive"),  # a rarer mode, or a fault
        ([0.8, 0.801, 0.802], [0.8, 0.801, 0.59], "regressed"),  # too far for a mode
        ([0.8, 0.801, 0.802], [0.8, 0.65, 0.64], "regressed"),  # and so is this mean
        ([0.3, 0.6, 0.9], [0.3, 0.6, 0.6], "regressed"),  # another seed's score is no excuse
        ([0.08, 0.1, 0.12], [0.08, 0.1, 0.0], "regressed"),  # it lost all that it had
        ([0.4, 0.5, 0.65], [0.52, 0.6, 0.42], "inconclusive"),  # a lucky run came back down
        ([0.5, 0.9], [0.4, 0.55], "regressed"),  # no spread excuses this mean
        ([0.45, 0.5, 0.55], [0.95, 1.0, 0.0], "regressed"),  # though the mean rose
        ([0.6], [0.59], "unchanged"),
        ([0.6], [0.55], "regressed"),
    ],
)
def test_verdicts(before, after, expected):
    assert verdict(before, after) == expected


@pytest.mark.parametrize(
    "before", [[0.8, 0.801, 0.802], [0.45, 0.5, 0.55], np.linspace(0.4, 0.6, 5)]
)
def test_a_further_fall_in_one_replicate_does_not_excuse_a_steady_one(before):
    for further in np.linspace(0, 0.3, 16):
        after = np.array(before) - 0.05
        after[0] -= further
        assert verdict(before, after) == "regressed"


@given(st.lists(st.tuples(st.floats(0.03, 1), st.floats(0, 1)), min_size=1, max_size=10))
def test_new_results_never_widen_the_allowance_and_it_stays_within_the_range(pairs):
    before, after = np.array(pairs).T
    assert judged(before, after).allowed <= judged(before, before).allowed < before.mean()


def test_more_scores_that_move_do_not_widen_the_allowance():
    before = np.array([0.69, 0.7, 0.7, 0.71, 0.75])
    same, moved = (Paired(before, after, 0.02, True) for after in (before, before[::-1]))
    assert judge_all([same] * 9)[0].allowed == judge_all([same, *[moved] * 8])[0].allowed


@pytest.mark.parametrize("replicates", [2, 3, 5, 10, 20])
@pytest.mark.parametrize("seeds", ["repeat", "nearly repeat", "are ignored"])
def test_one_collapsed_replicate_fails_in_any_metric_though_another_rose(replicates, seeds):
    rng = np.random.default_rng(replicates)
    before, fresh = (0.5 + 0.05 * noise(rng, 32, replicates) for _ in range(2))
    share = {"repeat": 0, "nearly repeat": 0.1, "are ignored": 1}[seeds]
    after = before + share * (fresh - before)
    after[range(32), np.arange(32) % 8, 0] = 0
    after[16:, :, 1] += 0.4
    assert share_failed(before, after) == 1


@pytest.mark.parametrize(
    ("replicates", "deviation"), [(3, 0.02), (3, 0.05), (10, 0.05), (50, 0.05)]
)
def test_an_unchanged_method_that_ignores_its_seed_passes_19_reruns_of_20(replicates, deviation):
    rng = np.random.default_rng(0)
    assert share_failed(*(0.5 + deviation * noise(rng, 300, replicates) for _ in range(2))) <= 0.05


@pytest.mark.parametrize(
    ("replicates", "deviation", "seeds_repeat", "least"),
    [(3, 0.05, True, 0.95), (3, 0.01, False, 0.85), (5, 0.02, False, 0.7)],
)
def test_a_headline_lowered_by_0_05_mostly_fails(replicates, deviation, seeds_repeat, least):
    rng = np.random.default_rng(0)
    old, new = (deviation * noise(rng, 100, replicates) for _ in range(2))
    after = 0.5 + (old + 0.1 * new if seeds_repeat else new)
    after[:, 0] -= 0.05
    assert share_failed(0.5 + old, after) >= least


@given(st.lists(st.floats(0, 1), min_size=1, max_size=10), st.floats(0.021, 1))
def test_any_steady_fall_past_the_tolerance_is_caught(scores, fall):
    assert verdict(scores, np.array(scores) - fall) == "regressed"


@pytest.mark.parametrize("replicates", [3, 5, 10])
def test_a_method_with_two_modes_seldom_raises_a_false_alarm(replicates):
    rng = np.random.default_rng(0)
    shape = 500, 2, replicates
    reruns = rng.normal(0.95, 0.003, shape) - 0.12 * (rng.random(shape) < 0.25)
    assert np.mean([verdict(*pair) == "regressed" for pair in reruns]) < 0.03


def test_scores_that_repeat_do_not_blunt_the_test_of_one_that_moved():
    moved = Paired(np.array([0.70, 0.71, 0.69]), np.array([0.66, 0.64, 0.65]), 0.02, True)
    same = Paired(moved.before, moved.before + 1e-6, 0.02, True)
    assert judge_all([moved, *[same] * 100])[0].verdict == "regressed"


@pytest.mark.parametrize("replicates", [2, 3, 10])
def test_false_alarms_are_rare_over_a_whole_check_even_with_no_tolerance(replicates):
    noise = np.random.default_rng(replicates).normal(0, 0.01, (300, 12, 2, replicates))
    checks = [[Paired(*pair, 0, n < 4) for n, pair in enumerate(check)] for check in noise]
    alarms = [any(j.verdict == "regressed" for j in judge_all(check)) for check in checks]
    assert 0 < np.mean(alarms) < 0.05
