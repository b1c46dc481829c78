import anndata as ad
import numpy as np
import pytest

from tissuebench import simulators
from tissuebench.simulators.realism import compare, draw


@pytest.fixture
def copied(atlas):
    """The atlas's own cells: as real as a simulation can be."""
    settings = {
        "spots": 1_500,
        "genes": 200,
        "regions": 2,
        "types": ["AT2", "Basal", "Fibroblasts"],
    }
    return simulators.tissue(reference=atlas.path, cells="atlas", depth=500, **settings)


def table(adata, reference, folder):
    adata.write_h5ad(folder / "simulation.h5ad")
    return compare(folder / "simulation.h5ad", reference).table().set_index("statistic")


def test_real_cells_agree_with_themselves_at_another_depth(copied, atlas, tmp_path):
    found = table(copied, atlas.path, tmp_path)
    given = found.loc["median depth, as given"]
    assert (given["reference"], given["simulation"]) == pytest.approx((1_000, 500), rel=0.06)
    compared = found.drop("median depth, as given")
    assert np.allclose(compared["simulation"], compared["reference"], rtol=0.1, atol=0.02)
    assert found.loc["gene correlation", "agreement"] > 0.95
    # A marker is 12 times higher in one of three types.
    assert found.loc["marker specificity", "reference"] == pytest.approx(12 / 14, abs=0.02)


def test_shuffled_genes_keep_their_means_and_lose_the_rest(copied, atlas, tmp_path):
    copied.X = np.random.default_rng(0).permuted(copied.X.toarray(), axis=0)
    found = table(copied, atlas.path, tmp_path)
    assert found.loc["log10 gene mean", "agreement"] > 0.85
    assert abs(found.loc["gene correlation", "agreement"]) < 0.2
    assert found.loc["marker specificity", "simulation"] == pytest.approx(1 / 3, abs=0.03)


def test_a_section_without_labels_is_compared_without_markers(atlas, write_counts, tmp_path):
    section = write_counts(atlas.counts[:200], np.random.default_rng(0).random((200, 2)))
    simulators.copula(section=section, basis=10).write_h5ad(tmp_path / "simulation.h5ad")
    comparison = compare(tmp_path / "simulation.h5ad", section)
    assert "marker specificity" not in set(comparison.table()["statistic"])
    assert len(draw(comparison).axes) == 4


def test_unrelated_or_swapped_files_are_refused(copied, atlas, tmp_path):
    with pytest.raises(simulators.SimulationError, match="share fewer than 10 gene names"):
        table(simulators.tissue(spots=100, genes=50), atlas.path, tmp_path)
    copied.write_h5ad(tmp_path / "simulation.h5ad")
    with pytest.raises(simulators.SimulationError, match="give it first"):
        compare(atlas.path, tmp_path / "simulation.h5ad")


def test_a_model_of_half_the_lung_cells_resembles_the_other_half(real_data, tmp_path):
    lung = ad.read_h5ad(real_data / "reference" / "lung_10x_merged.h5ad")
    types = ["Macrophages", "AT2", "EC capillary", "Monocytes"]
    lung = lung[lung.obs["ann_level_3"].isin(types)].copy()
    for name, start in {"fitted": 0, "held_out": 1}.items():
        lung[start::2].copy().write_h5ad(tmp_path / f"{name}.h5ad")
    adata = simulators.tissue(
        reference=tmp_path / "fitted.h5ad", regions=3, spots=4_000, depth=2_000
    )
    found = table(adata, tmp_path / "held_out.h5ad", tmp_path)
    assert found.loc[["zero share", "gene correlation"], "agreement"].min() > 0.95
    assert found.loc["gene correlation within types", "agreement"] > 0.7
    markers = found.loc["marker specificity"]
    assert markers["simulation"] == pytest.approx(markers["reference"], abs=0.05)
