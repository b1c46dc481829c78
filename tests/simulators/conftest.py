from types import SimpleNamespace

import anndata as ad
import numpy as np
import pandas as pd
import pytest
from scipy import sparse


def index(names):
    return pd.Index(list(names), dtype=object)


@pytest.fixture(scope="session")
def atlas(tmp_path_factory):
    """A small atlas laid out as CELLxGENE ships the HLCA, with the shares it was drawn from.

    Genes 10t to 10t + 9 mark type t. Genes 100 to 119 rise and fall together within every type.
    """
    rng = np.random.default_rng(0)
    sizes = {"AT2": 600, "Basal": 300, "Fibroblasts": 200, "Ionocytes": 12, "Stray": 3}
    sizes |= {"None": 30, "Unknown": 30, None: 30}
    kinds = rng.permutation(np.repeat(np.arange(len(sizes)), list(sizes.values())))
    shares = np.ones((len(sizes), 200))
    for kind in range(len(sizes)):
        shares[kind, 10 * kind : 10 * kind + 10] = 12
    shares /= shares.sum(axis=1, keepdims=True)
    rates = shares[kinds] * rng.gamma(5, 1 / 5, (len(kinds), 200))
    rates[:, 100:120] *= rng.lognormal(-0.18, 0.6, (len(kinds), 1))
    counts = rng.poisson(rates * 1000 * rng.lognormal(0, 0.4, (len(kinds), 1)))

    names = list(sizes)
    labels = pd.Categorical([names[k] for k in kinds], index(filter(None, names)))
    symbols = [f"G{number}" for number in range(200)]
    var = pd.DataFrame(
        {"feature_name": pd.Categorical(symbols, index(symbols))},
        index(f"ENSG{number:011}" for number in range(200)),
    )
    obs = pd.DataFrame({"ann_level_3": labels}, index(map(str, range(len(kinds)))))
    adata = ad.AnnData(sparse.csr_matrix(counts, dtype=np.float32), obs, var)
    adata.raw = adata.copy()
    adata.X = sparse.csr_matrix(np.log1p(1e4 * counts / counts.sum(axis=1, keepdims=True)))
    adata.layers["soupX"] = sparse.csr_matrix(counts * (rng.random(counts.shape) < 0.01))
    path = tmp_path_factory.mktemp("atlas") / "hlca.h5ad"
    adata.write_h5ad(path, compression="gzip")
    return SimpleNamespace(path=path, counts=counts, labels=labels, shares=shares, genes=symbols)


@pytest.fixture
def write_counts(tmp_path):
    """Write a matrix as h5ad, with optional positions and obs columns."""

    def write(matrix, positions=None, **columns):
        obs = pd.DataFrame(index=index(map(str, range(matrix.shape[0]))))
        for name, values in columns.items():
            obs[name] = pd.Categorical(values, index(sorted(set(values) - {None})))
        var = pd.DataFrame(index=index(f"G{number}" for number in range(matrix.shape[1])))
        obsm = {} if positions is None else {"spatial": positions}
        ad.AnnData(matrix, obs, var, obsm=obsm).write_h5ad(tmp_path / "counts.h5ad")
        return tmp_path / "counts.h5ad"

    return write
