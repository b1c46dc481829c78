import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tissuebench.bench.gate.judging import Paired, judge_all


def verdict(before, after, **options):
    options = {"tolerance": 0.02, "headline": True} | options
    return judge_all([Paired(np.array(before), np.array(after), **options)])[0].verdict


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
        ([0.8, 0.801, 0.802], [0.8, 0.801, 0.6], "inconclusive"),  # a rarer mode, or a fault
        ([1.0, 1.0, 1.0], [1.0, 1.0, 0.9], "inconclusive"),
        ([0.6], [0.59], "unchanged"),
        ([0.6], [0.55], "regressed"),
    ],
)
def test_verdicts(before, after, expected):
    assert verdict(before, after) == expected


def test_no_spread_excuses_a_fall_past_the_ceiling():
    assert verdict([0.5, 0.9], [0.3, 0.1]) == "inconclusive"
    assert verdict([0.5, 0.9], [0.3, 0.1], ceiling=0.2) == "regressed"


@given(st.lists(st.floats(0, 1), min_size=1, max_size=10), st.floats(0.021, 1))
def test_any_steady_fall_past_the_tolerance_is_caught(scores, fall):
    assert verdict(scores, np.array(scores) - fall) == "regressed"


def test_a_method_with_two_modes_seldom_raises_a_false_alarm():
    rng = np.random.default_rng(0)
    reruns = rng.normal(0.95, 0.003, (500, 2, 3)) - 0.12 * (rng.random((500, 2, 3)) < 0.25)
    assert np.mean([verdict(*pair) == "regressed" for pair in reruns]) < 0.03


def test_scores_that_repeat_do_not_blunt_the_test_of_one_that_moved():
    moved = Paired(np.array([0.70, 0.71, 0.69]), np.array([0.66, 0.64, 0.65]), 0.02, True)
    same = Paired(moved.before, moved.before + 1e-6, 0.02, True)
    assert judge_all([moved, *[same] * 100])[0] == judge_all([moved])[0]
    assert judge_all([moved])[0].verdict == "regressed"


@pytest.mark.parametrize("replicates", [2, 3, 10])
def test_false_alarms_are_rare_over_a_whole_check_even_with_no_tolerance(replicates):
    noise = np.random.default_rng(replicates).normal(size=(600, 12, 2, replicates))
    checks = [[Paired(*pair, 0, n < 4) for n, pair in enumerate(check)] for check in noise]
    alarms = [any(j.verdict == "regressed" for j in judge_all(check)) for check in checks]
    assert 0 < np.mean(alarms) < 0.04
