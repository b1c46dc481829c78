import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse, special, stats
from sklearn.preprocessing import minmax_scale

from tissuebench.bench.scoring import expression_metrics, scale

RNG = np.random.default_rng(0)
MEANS = RNG.gamma(2, size=(200, 3)) @ RNG.gamma(1, size=(3, 12))
TRUTH = RNG.poisson(MEANS).astype(float)
PREDICTED = RNG.poisson(MEANS) + 0.5


def score(name, predicted, truth=TRUTH, total=None, genes=slice(None), declared="counts"):
    return getattr(expression_metrics, name)(
        truth=scale.Expression.of(truth, spot_total=total),
        predicted=scale.Expression.of(predicted, scale=declared, spot_total=total),
        genes=genes,
        input_totals=9 * MEANS.sum(axis=1),
    )


def on_one_scale(matrix, total):
    return np.log1p(total * matrix / matrix.sum(axis=1, keepdims=True)) if total else matrix


@pytest.mark.parametrize("total", [None, 100])
@pytest.mark.parametrize("layout", [np.array, sparse.csr_matrix])
def test_pearson_and_l2_equal_scipy_in_blocks_of_any_size(monkeypatch, total, layout):
    monkeypatch.setattr(scale, "BLOCK_ENTRIES", 1000)
    truth, predicted = on_one_scale(TRUTH, total), on_one_scale(PREDICTED, total)
    by_gene, first = stats.pearsonr(truth, predicted).statistic, np.arange(12) < 3
    arguments = layout(PREDICTED), layout(TRUTH), total
    assert score("pearson", *arguments) == pytest.approx(by_gene.mean())
    assert score("pearson", *arguments, first) == pytest.approx(by_gene[first].mean())
    distance = np.linalg.norm(minmax_scale(truth) - minmax_scale(predicted))
    assert score("l2", *arguments) == pytest.approx(distance)


def test_poisson_is_the_likelihood_of_the_held_out_counts():
    rate = MEANS * TRUTH.sum() / MEANS.sum()
    expected = -(stats.poisson.logpmf(TRUTH, rate) + special.gammaln(TRUTH + 1)).mean()
    assert score("poisson", MEANS) == pytest.approx(expected, abs=1e-4)
    for worse in [PREDICTED, np.zeros_like(MEANS), np.tile(MEANS.mean(axis=0), (200, 1))]:
        assert score("poisson", worse) > expected


@pytest.mark.parametrize("name", ["pearson", "l2", "poisson"])
@given(factor=st.floats(1e-3, 1e3), total=st.sampled_from([None, 100]))
def test_neither_a_factor_nor_a_declared_scale_changes_a_score(name, factor, total):
    expected = pytest.approx(score(name, PREDICTED, total=total))
    assert score(name, factor * PREDICTED, total=total) == expected
    assert score(name, np.log1p(factor * PREDICTED), total=total, declared="log1p") == expected
    assert score(name, np.sqrt(factor * PREDICTED), total=total, declared="sqrt") == expected


def test_a_constant_true_gene_is_left_out_and_a_constant_predicted_gene_scores_zero():
    flattened = TRUTH.copy()
    flattened[:, 0] = 3
    assert score("pearson", TRUTH, truth=flattened) == pytest.approx(1)
    assert score("pearson", flattened, truth=TRUTH) == pytest.approx(11 / 12)
    assert score("pearson", TRUTH, truth=np.ones_like(TRUTH)) is None


def test_one_profile_at_each_spot_depth_is_constant():
    profile = np.outer(TRUTH.sum(axis=1), TRUTH.mean(axis=0)).astype(np.float32)
    assert score("pearson", profile, total=100) == 0
