"""Time built-in methods, clusterers and scoring steps on one thread and on two.

Its one argument is the job as JSON, and each line of its output is the result of one step.
"""

import importlib
import json
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import save_file
from threadpoolctl import threadpool_limits

from tissuebench import bench, simulators
from tissuebench.bench.execution.score import complete_scores
from tissuebench.bench.records.results import Scores
from tissuebench.bench.scoring.clusterers import CLUSTERERS
from tissuebench.methods import builtin_methods
from tissuebench.methods.builtin.xsigra.vgg import Vgg16

N_CLUSTERS = 7
SHORT_SCHEDULE = {"epochs": 3, "iterations": 300}
LEAST_ROUNDS, MOST_ROUNDS = 2, 6


def method_steps(adata, folder):
    # A small stand-in for VGG-16, whose passes would take hours.
    save_file(Vgg16([4] * 13, outputs=64, grid=1).state_dict(), folder / "model.safetensors")
    offered = SHORT_SCHEDULE | {"weights": str(folder)}
    steps = {}
    for name, method in builtin_methods().items():
        for module in method.needs:
            importlib.import_module(module)
        settings = {key: value for key, value in offered.items() if key in method.parameters}
        if name != "xsigra":
            settings.pop("weights", None)
        steps[name] = partial(method.run, adata, n_clusters=N_CLUSTERS, **settings)
    return steps


def clusterer_steps(adata):
    embedding = builtin_methods()["smoothed-pca"].run(adata)["embedding"]
    return {
        f"clusterer {name}": partial(clusterer.cluster, embedding, n_clusters=N_CLUSTERS, seed=0)
        for name, clusterer in CLUSTERERS.items()
    }


def scoring_steps(adata, folder):
    """Run a cheap method on each task, and give the calls that score it again."""
    adata.write_h5ad(section := folder / "section.h5ad")
    simulated = {"simulator": "tissue", "spots": adata.n_obs, "genes": adata.n_vars}
    datasets = [
        {"path": str(section), "label": "domain"},
        {"path": str(section), "n_clusters": N_CLUSTERS},
        simulated | {"task": "imputation", "dropout": 0.5, "means": True},
    ]
    study = {"datasets": datasets, "methods": ["pca", "spatial-mean"], "clusterers": ["kmeans"]}
    study |= {"controls": False, "own_pipelines": False}
    results = bench.run_study(study, folder / "out", report=False, quiet=True)

    def score(run):
        data = results.folder.dataset_record(run)
        complete_scores(results.folder, run, data, Scores(), "")

    runs = [run for run in results.manifest.plan.runs if results.folder.record(run).status == "ok"]
    return {f"scoring {run.dataset.task}": partial(score, run) for run in runs}


def seconds(step, threads):
    torch.set_num_threads(threads)
    with threadpool_limits(threads):
        start = time.perf_counter()
        step()
        return time.perf_counter() - start


def best_seconds(step, allowed_ratio):
    """The quickest time on one thread and on two, which take turns.

    A busy machine only adds time, so a step that looks too slow is given more rounds.
    """
    best = np.array([np.inf, np.inf])
    for done in range(1, MOST_ROUNDS + 1):
        best = np.minimum(best, [seconds(step, 1), seconds(step, 2)])
        if done >= LEAST_ROUNDS and best[1] <= allowed_ratio * best[0]:
            break
    return best.tolist()


def main(spots, genes, only, allowed_ratio, folder):
    adata = simulators.tissue(spots=spots, genes=genes, stain=True)
    steps = method_steps(adata, Path(folder)) | clusterer_steps(adata)
    if not only or any(name.startswith("scoring") for name in only):
        steps |= scoring_steps(adata, Path(folder))
    for name in only or steps:
        print(json.dumps([name, *best_seconds(steps[name], allowed_ratio)]), flush=True)


if __name__ == "__main__":
    main(**json.loads(sys.argv[1]))
