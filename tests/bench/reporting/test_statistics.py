import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from tissuebench.bench.reporting.statistics import Estimate, growth_exponent, holm


@given(st.integers(3, 30), st.integers(0, 999))
def test_intervals_and_tests_equal_scipys(count, seed):
    values = np.random.default_rng(seed).normal(0.1, 0.2, count)
    estimate, expected = Estimate.of(values), stats.ttest_1samp(values, 0)
    assert estimate.interval() == pytest.approx(tuple(expected.confidence_interval()))
    assert estimate.p_value == pytest.approx(expected.pvalue)


def test_two_replicates_give_a_mean_and_nothing_more():
    estimate = Estimate.of([0.2, 0.4])
    assert (estimate.mean, estimate.margin, estimate.p_value) == (pytest.approx(0.3), None, None)


def test_identical_replicates_are_not_evidence():
    assert Estimate.of([0.1 + 0.2, 0.3, 0.3]).p_value is None


def test_an_interval_stays_within_the_metrics_range():
    assert Estimate.of([0.9, 1.0, 1.0]).interval((0, 1))[1] == 1


def test_holm_steps_down_and_skips_what_was_not_tested():
    adjusted = holm([0.04, None, 0.01, 0.03, 0.005, 0.9])
    assert adjusted == pytest.approx([0.09, None, 0.04, 0.09, 0.025, 0.9])
    assert holm([0.6, 0.7]) == [1, 1]


def test_growth_exponent():
    sizes = [1e3, 4e3, 9e4]
    assert growth_exponent(sizes=sizes, costs=[3 * n**1.5 for n in sizes]) == pytest.approx(1.5)
    assert growth_exponent(sizes=sizes[:2], costs=[1, 2]) is None
