import anndata as ad
import numpy as np
import pytest
from scipy import sparse

from tissuebench.simulators import SimulationError, corrupt

MEANS = np.geomspace(0.05, 20, 300)


@pytest.fixture(scope="module")
def counts():
    return np.random.default_rng(0).poisson(MEANS, (4_000, 300))


def corrupted(counts, **steps):
    return corrupt(ad.AnnData(sparse.csr_matrix(counts)), seed=0, **steps).X


def test_dropout_zeroes_its_share_of_the_entries_whatever_their_size(counts):
    result = corrupted(counts, dropout=0.3)
    after = result.toarray()
    assert result.nnz == pytest.approx(0.7 * np.count_nonzero(counts), abs=2)
    assert ((after == 0) | (after == counts)).all()
    assert np.mean(after[counts > 15] == 0) == pytest.approx(0.3, abs=0.01)


def test_noise_adds_its_share_of_molecules_by_gene_abundance(counts):
    added = corrupted(counts, noise=0.2).toarray() - counts
    assert added.min() == 0
    assert added.sum() == pytest.approx(0.2 * counts.sum(), rel=0.005)
    assert added.mean(axis=0) == pytest.approx(0.2 * MEANS, rel=0.1, abs=0.02)
    assert added[:, -1].var() == pytest.approx(4, rel=0.1)


def test_thinning_is_binomial(counts):
    after = corrupted(counts, thin=0.75).toarray()
    assert (after <= counts).all()
    assert after[counts == 20].mean() == pytest.approx(5, rel=0.02)
    assert after[counts == 20].var() == pytest.approx(3.75, rel=0.06)
    assert np.mean(after[counts == 2] == 0) == pytest.approx(0.75**2, abs=0.01)


def test_noise_is_a_share_of_the_thinned_total(counts):
    total = corrupted(counts, thin=0.5, noise=0.2).sum()
    assert total == pytest.approx(0.5 * 1.2 * counts.sum(), rel=0.005)


def test_gaussian_noise_has_its_deviation_and_leaves_nothing_negative(counts):
    after = corrupted(counts, gaussian_noise=3)
    assert (after.dtype, after.min()) == (np.float32, 0)
    assert (after - counts).std() == pytest.approx(3, rel=0.005)


@pytest.mark.parametrize("form", [np.array, sparse.csr_matrix, sparse.csc_matrix, sparse.csr_array])
@pytest.mark.parametrize("dtype", [np.uint8, np.int64, np.float32])
def test_the_input_is_untouched_and_becomes_the_truth(counts, form, dtype):
    clean = counts[:50].copy()
    clean[:, -1] = 255
    adata = ad.AnnData(form(clean.astype(dtype)))
    result = corrupt(adata, seed=1, thin=0.01, noise=0.5, dropout=0.2)
    assert "truth" not in adata.layers
    assert not adata.uns
    assert np.array_equal(sparse.csr_matrix(adata.X).toarray(), clean)
    assert np.array_equal(sparse.csr_matrix(result.layers["truth"]).toarray(), clean)
    assert result.X.format == "csr"
    assert result.X.max() > 255
    expected = corrupt(ad.AnnData(clean), seed=1, thin=0.01, noise=0.5, dropout=0.2)
    assert (result.X != expected.X).nnz == 0


def test_a_second_corruption_keeps_the_first_truth_and_draws_afresh(counts, tmp_path):
    once = corrupt(ad.AnnData(counts), seed=0, gaussian_noise=3)
    twice = corrupt(once, seed=0, gaussian_noise=4)
    assert np.array_equal(twice.layers["truth"], counts)
    assert (twice.X - counts).std() == pytest.approx(5, rel=0.005)
    twice.write_h5ad(tmp_path / "twice.h5ad")
    assert ad.read_h5ad(tmp_path / "twice.h5ad").uns["corruption"]["earlier"]["gaussian_noise"] == 3


def test_no_steps_change_nothing(counts):
    assert np.array_equal(corrupted(counts).toarray(), counts)


def test_a_view_and_a_backed_file_are_corrupted_like_any_other(counts, write_counts):
    expected = corrupted(counts[:100], dropout=0.5)
    view = ad.AnnData(sparse.csr_matrix(counts))[:100]
    backed = ad.read_h5ad(write_counts(sparse.csr_matrix(counts[:100])), backed="r")
    for adata in (view, backed):
        assert (expected != corrupt(adata, seed=0, dropout=0.5).X).nnz == 0


@pytest.mark.parametrize("step", ["thin", "noise"])
def test_steps_on_molecules_refuse_other_values(counts, step):
    with pytest.raises(SimulationError, match=f"{step} needs counts"):
        corrupted(np.log1p(counts), **{step: 0.1})


def test_missing_values_are_refused():
    with pytest.raises(SimulationError, match="NaN or infinite"):
        corrupt(ad.AnnData(np.array([[1.0, np.nan]])), seed=0, gaussian_noise=1)
