"""The steps that a large slide changes: PCA of every gene, and the two approximate searches."""

from unittest.mock import Mock

import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

from tissuebench import simulators
from tissuebench.methods import communities, dic, graphs, progress
from tissuebench.methods.features import prepare
from tissuebench.methods.nn.hergast import Hergast, relational_edges
from tissuebench.methods.recipes import RECIPES

SPOTS = 64_000
WHOLE_TRANSCRIPTOME = """
import numpy as np
from scipy import sparse
from tissuebench.methods.preprocess import log_normalize, scaled_pca

# The lung model has 5,000 genes, so four slides with the same cell types lie side by side.
parts = [simulators.tissue(spots=500_000, genes=4500, depth=75, seed=seed).X for seed in range(4)]
counts = sparse.hstack(parts, format="csr", dtype=np.float32)
del parts
assert counts.shape[1] == 18_000
assert scaled_pca(log_normalize(counts), 200).shape == (counts.shape[0], 200)
"""


def test_pca_of_half_a_million_spots_and_every_gene(peak_of_fresh_process):
    assert peak_of_fresh_process(WHOLE_TRANSCRIPTOME) < 6 * 2**30


def scores_with_each_search(monkeypatch, seed):
    """One trained HERGAST, then its slide's graph and Leiden's, exact and approximate."""
    adata = simulators.tissue(spots=SPOTS, seed=seed)
    features, space = prepare(adata, RECIPES["hergast"], seed=0).values, graphs.Space.of(adata)

    def edges_among(features, space):
        return relational_edges(features, space, neighbors=8, expression_neighbors=6)

    def scores(graph):
        found = {}
        for name in adata.uns["truths"]:
            labels, _ = communities.search(graph, adata.obs[name].nunique(), seed)
            found[name] = round(adjusted_rand_score(adata.obs[name], labels), 4)
        return found

    listener = Mock()
    with progress.listening(listener):
        trainer = dic.Trainer(Hergast(200), features, space, edges_among, dic.Training(200, 1e-3))
        trainer.train()
        figures = {"approximate": scores(communities.neighbour_graph(trainer.infer(), 15))}
    notes = [call.args[0] for call in listener.note.call_args_list]
    figures["recall"] = [note["neighbor_recall"] for note in notes if "neighbor_recall" in note]

    monkeypatch.setattr(graphs, "MAX_EXACT_POINTS", np.inf)
    trainer.edges = edges_among(features, space)
    graph = communities.neighbour_graph(trainer.infer(), 15)
    figures["exact"] = scores(graph)
    monkeypatch.setattr(communities, "MAX_COLD_SPOTS", np.inf)
    return figures | {"exact, bisected on all spots": scores(graph)}


@pytest.mark.parametrize("seed", range(2))
def test_approximate_searches_keep_the_scores(benchmark, report, monkeypatch, seed):
    figures = benchmark.pedantic(scores_with_each_search, (monkeypatch, seed))
    report(**figures)
    assert min(figures["recall"]) >= 0.95
    assert figures["approximate"] == pytest.approx(figures["exact"], abs=0.01)
