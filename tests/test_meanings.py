"""A score that moves needs a new version, or folders that disagree would be merged.

`formats/meanings.json` has each metric's and clusterer's version, and its values on fixed inputs.
After adding one or raising a version, run `TISSUEBENCH_TEST_REWRITE=1 pytest` on this file.
"""

import json
import os
from collections import defaultdict
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
from sklearn.metrics import adjusted_rand_score

from tissuebench import bench
from tissuebench.bench.execution.prepare import prepare
from tissuebench.bench.execution.score import complete_scores
from tissuebench.bench.records.plan import PredictionSpec
from tissuebench.bench.records.results import DatasetRecord, RunRecord, Scores
from tissuebench.bench.records.storage import write_record
from tissuebench.bench.records.truth import Truth
from tissuebench.bench.scoring.clusterers import CLUSTERERS
from tissuebench.bench.scoring.pipeline import clustered
from tissuebench.bench.scoring.registry import known_metrics, score_groups
from tissuebench.bench.scoring.scoring import MISSING_SPOTS_VERSION
from tissuebench.bench.store.folder import ResultsFolder
from tissuebench.bench.study.scores import resolve_clusterer
from tissuebench.bench.util.arrays import save_array
from tissuebench.methods.graphs import Space

STORED = Path(__file__).parent / "formats/meanings.json"
N_SPOTS, N_GENES = 400, 30
MISSING_SPOTS = "the rule for missing spots"


def generator():
    """NumPy promises the same numbers in every release only of its legacy generator."""
    return np.random.RandomState(0)


def slide():
    """Three bands and a rare class, with unlabelled spots, and genes with and without a pattern."""
    random = generator()
    positions = random.uniform(0, 3, (N_SPOTS, 2))
    classes = positions[:, 0].astype(int)
    classes[np.argsort(positions.sum(axis=1))[:6]] = 3
    is_patterned = np.arange(N_GENES) < 18
    means = np.where((np.arange(N_GENES) % 4 == classes[:, None]) & is_patterned, 9.0, 1.5)
    adata = anndata.AnnData(random.poisson(means).astype(np.float32), obsm={"spatial": positions})
    adata.obs["domain"] = pd.Categorical.from_codes(classes, list("abcd"))
    adata.obs.loc[adata.obs_names[::40], "domain"] = None
    adata.obs["marked"], adata.var["spatial"] = classes == 1, is_patterned
    return adata, classes, means


def scores_of(folder, adata, dataset, method, predicted, *, position=0, scale=None, missing=0):
    """Yield each metric's name, truth and value, for a prediction in the order of `adata`."""
    folder.mkdir()
    adata.write_h5ad(folder / "section.h5ad")
    study = {"datasets": [{"path": str(folder / "section.h5ad")} | dataset], "methods": [method]}
    study |= {"clusterers": ["kmeans"], "own_pipelines": False, "controls": False}
    run, results = bench.plan_study(study).runs[position], ResultsFolder(folder)
    if scale:
        run = run.model_copy(update={"method": run.method.model_copy(update={"scale": scale})})
    if missing:
        stored = PredictionSpec(source="", output=run.output, missing=missing)
        run = run.model_copy(update={"prediction": stored})
    request = {"dataset": run.dataset.model_dump(), "seed": 0, "target": str(results.dataset(run))}
    data, scores = DatasetRecord(**prepare(request, None)), Scores()
    order = Truth.load(results.dataset(run)).names.astype(int)
    if run.output == "genes":
        order = slice(None)
    save_array(results.run(run) / "prediction", predicted[order])
    record = RunRecord(status="ok", notes={"patch_size": 100})
    write_record(results.run(run) / "record.json", record)
    complete_scores(results, run, data, scores, "")
    for group in score_groups(run, data):
        for metric in group.metrics:
            yield metric.name, group.truth, scores.groups[group.key].values[metric.name]


def metric_values(folder):
    adata, classes, means = slide()
    random = generator()
    labels = np.where(random.rand(N_SPOTS) < 0.2, random.randint(5, size=N_SPOTS), classes)
    embedding = 20 * np.eye(4)[labels % 4] + random.randn(N_SPOTS, 4)  # any clusterer finds these
    mistaken = means[[np.flatnonzero(classes == label % 4)[0] for label in labels]]
    expression = (3 * mistaken + adata.X) / 4 * random.uniform(0.7, 1.3, means.shape)
    expression[:, 18:] *= 1 + (classes[:, None] == 2)  # patterns that the truth has not
    expression[:, 24:] *= 0.2 + adata.obsm["spatial"][:, 1:]
    expression[:, 0] = random.uniform(2, 4, N_SPOTS)  # and a marker that is lost
    scattered = adata.copy()
    scattered.obsm["spatial"] = random.permutation(adata.obsm["spatial"])
    waves = np.sin(scattered.obsm["spatial"][:, :1] + np.arange(N_GENES)).clip(0)
    two_slides, dropped, with_empty = adata.copy(), adata.copy(), adata.copy()
    two_slides.obs["sample"] = pd.Categorical(np.where(adata.obsm["spatial"][:, 1] < 1, "x", "y"))
    dropped.layers["means"], dropped.layers["truth"] = means, adata.X.copy()
    dropped.X = adata.X * (random.rand(*means.shape) < 0.6)
    dropped.uns["simulation"] = {"independent_genes": True}
    with_empty.X[::25] = 0
    graded = adata.copy()
    graded.var["strength"], graded.var["family"] = np.arange(N_GENES) + 1, np.arange(N_GENES) % 2
    graded.uns["simulation"] = {"simulator": "screen"}  # or its truth would not be read
    p = generator().rand(N_GENES) ** np.where(np.arange(N_GENES) < 22, 5, 1)
    tested = np.c_[np.round(-np.log(p)), p]  # with ties, and a gene that was not tested
    tested[-1] = np.nan
    screened = {"task": "spatial-genes"}
    labelled = {"label": "domain"}
    imputed = labelled | {"task": "imputation", "goal": "cell-types"}  # which annotation needs
    cases = {
        "labels": (adata, labelled, "random-labels", labels, {}),
        "two slides": (two_slides, labelled | {"slide": "sample"}, "pca", embedding, {}),
        "dropout": (dropped, imputed, "identity", expression, {}),
        "log scale": (dropped, imputed, "identity", np.log1p(expression), {"scale": "log1p"}),
        "held out": (adata, imputed, "identity", expression, {}),
        "too smooth": (scattered, imputed, "identity", waves, {}),
        "empty spots": (with_empty, imputed, "identity", expression, {}),
        "graded genes": (graded, screened, "random-genes", tested, {}),
        "unknown genes": (adata, screened, "random-genes", tested, {}),
        "half": (adata, {"n_clusters": 4}, "random-labels", labels, {"position": -1}),
    }
    values = defaultdict(dict)
    for case, (*arguments, options) in cases.items():
        for metric, truth, value in scores_of(folder / case, *arguments, **options):
            values[f"metric {metric}"][f"{case}, {truth}"] = value
    partial = np.where(np.arange(N_SPOTS) % 20 == 1, -1, labels)
    found = scores_of(folder / "missing", adata, labelled, "random-labels", partial, missing=20)
    values[MISSING_SPOTS] = {metric: value for metric, _, value in found}
    return values


def clusterer_values():
    adata, classes, _ = slide()
    random, space = generator(), Space.of(adata)
    centres = 3 * np.eye(4, 8)[classes]
    embeddings = {
        "overlapping": centres + random.randn(N_SPOTS, 8),
        "heavy tails": centres + random.standard_t(3, (N_SPOTS, 8)) / 2,
    }
    embeddings["a constant column"] = np.c_[embeddings["overlapping"], np.ones(N_SPOTS)]
    cases = {name: (each, {}) for name, each in embeddings.items()}
    cases["reduced and refined"] = embeddings["overlapping"], {"components": 3, "refine": 6}
    values = defaultdict(dict)
    for name, clusterer in CLUSTERERS.items():
        for case, (embedding, steps) in cases.items():
            spec = resolve_clusterer({"name": name, **steps}, Path.cwd())
            try:
                found = clustered(clusterer, spec, embedding.copy(), space, n_clusters=4, seed=0)
                values[f"clusterer {name}"][case] = adjusted_rand_score(classes, found.labels)
            except ValueError:  # it found no fit
                values[f"clusterer {name}"][case] = None
    return values


def moved_without_a_version(stored, today):
    moved = []
    for name in stored.keys() & today.keys():
        then, now = stored[name], today[name]
        pairs = [(now["values"].get(case), value) for case, value in then["values"].items()]
        found, expected = np.array(pairs, dtype=float).T  # in which None is NaN
        is_same = np.allclose(found, expected, rtol=1e-4, atol=1e-5, equal_nan=True)
        if not is_same and now["version"] <= then["version"]:
            moved.append(name)
    return sorted(moved)


def test_no_value_moves_unless_its_version_rises(tmp_path):
    versions = {f"metric {name}": each.spec.version for name, each in known_metrics().items()}
    versions |= {f"clusterer {name}": each.version for name, each in CLUSTERERS.items()}
    versions[MISSING_SPOTS] = MISSING_SPOTS_VERSION
    values = metric_values(tmp_path) | clusterer_values()
    untested = [name for name in versions if set(values[name].values()) <= {None}]
    assert not untested, "add a case in which each of these has a value"

    today = {name: {"version": versions[name], "values": values[name]} for name in versions}
    stored = json.loads(STORED.read_text())
    moved = moved_without_a_version(stored, today)
    assert not moved, f"raise the version of: {', '.join(moved)}"
    if os.environ.get("TISSUEBENCH_TEST_REWRITE"):
        for name, now in today.items():
            if name not in stored or now["version"] > stored[name]["version"]:
                stored[name] = now
            else:  # only new cases are added
                stored[name]["values"] = now["values"] | stored[name]["values"]
        lines = (f"{json.dumps(name)}: {json.dumps(stored[name])}" for name in sorted(stored))
        STORED.write_text("{\n" + ",\n".join(lines) + "\n}\n")
    # Stored runs look their metrics up by name, so none may be removed either.
    assert {name: each["version"] for name, each in stored.items()} == versions
