import warnings

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.decomposition import PCA

from tissuebench.methods import builtin_methods
from tissuebench.methods.builtin.magic import diffusion

MAGIC = builtin_methods()["magic"]


def roots(adata):
    counts = adata.X.toarray().astype(float)
    return np.sqrt(1e4 * counts / counts.sum(axis=1, keepdims=True))


@pytest.mark.parametrize(("rank", "decay", "time"), [(5, 1, 3), (3, 40, 1), (60, 2, 2)])
def test_equals_the_dense_formulas(make_section, monkeypatch, rank, decay, time):
    monkeypatch.setattr(diffusion, "BLOCK_ENTRIES", 1)
    adata = make_section()
    scores = PCA(10, svd_solver="full").fit_transform(roots(adata))
    distance = cdist(scores, scores)
    affinity = np.exp(-((distance / np.sort(distance)[:, [rank]]) ** decay))
    affinity[(distance.argsort().argsort() > 3 * rank) | (affinity < 1e-4)] = 0
    kernel = (affinity + affinity.T) / 2
    operator = kernel / kernel.sum(axis=1, keepdims=True)
    expected = np.linalg.matrix_power(operator, time) @ roots(adata)

    result = MAGIC(
        adata, components=10, expression_neighbors=rank, decay=decay, diffusion_time=time
    )
    np.testing.assert_allclose(result, expected, atol=1e-3)


@pytest.mark.parametrize(("genes", "components"), [(60, 100), (300, 2)])
def test_agrees_with_the_authors_package(make_section, genes, components):
    """With no reduction, or with components that their randomised PCA finds as ours does."""
    adata = make_section(spots=400, genes=genes)
    with warnings.catch_warnings(action="ignore"):
        # It is under the GPL, so it is no dependency. Later versions of scprep need pandas < 2.1.
        package = pytest.importorskip("magic", reason="run pip install magic-impute scprep==1.1.0")
        if not hasattr(package, "MAGIC"):
            pytest.skip("the module `magic` is not that of magic-impute")
        authors = package.MAGIC(n_pca=components, random_state=0, verbose=0)
        expected = authors.fit_transform(roots(adata), genes="all_genes")
    np.testing.assert_allclose(MAGIC(adata, components=components), expected, rtol=1e-4)


def test_identical_points_share_their_weight_evenly():
    operator = diffusion.diffusion_operator(np.repeat([[0.0], [9.0]], 6, axis=0), 5, 1)
    np.testing.assert_allclose(operator.toarray(), np.kron(np.eye(2), np.full((6, 6), 1 / 6)))
