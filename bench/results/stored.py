"""The arrays that a results folder keeps: each dataset's truth, and each run's prediction."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ..arrays import load_array
from ..errors import InputError
from ..files import atomic
from ..scoring.groups import prediction_files, score_groups
from ..study.specs import Run
from .folder import Folder
from .integrity import is_intact


@dataclass(frozen=True)
class Truth:
    """What methods never see, in the shuffled order in which they get the spots."""

    names: NDArray[np.str_]  # the spots' original names
    genes: NDArray[np.str_]
    coordinates: NDArray[np.float64]
    slides: NDArray[np.int32]
    labels: NDArray[np.int32]  # a row per column of true labels; -1 is unlabelled
    class_names: NDArray[np.str_]  # the classes of those columns, one column after another
    input_totals: NDArray[np.float64]
    scored_genes: NDArray[np.bool_]  # those with the pattern if any have it, or else all
    marked: NDArray[np.bool_]  # the spots in the pattern, if there is one

    def save(self, dataset: Path) -> None:
        with atomic(dataset / "truth/spots.npz") as partial:
            np.savez(partial, **vars(self))

    @classmethod
    def load(cls, dataset: Path) -> Self:
        with np.load(dataset / "truth/spots.npz", allow_pickle=False) as stored:
            return cls(**stored)


def is_whole(folder: Folder, run: Run) -> bool:
    """Whether a run's prediction and clusters, and its dataset, are as they were written."""
    here = folder.run(run)
    parts = (
        (here, folder.record(run)),
        (here, folder.scores(run)),
        (folder.dataset(run), folder.making(run)),
    )
    return all(is_intact(place, record.files) for place, record in parts if record)


def load_run(folder: Folder, run: Run) -> Any:
    """A run as AnnData, under the spots' own names: its input, truths, prediction and clusters."""
    import anndata
    import pandas as pd

    record, dataset = folder.record(run), folder.dataset(run)
    if not (record and record.status == "ok" and record.data and folder.dataset_record(run)):
        raise InputError(f"run {run.id} has no stored prediction and dataset")
    if record.data != folder.dataset_record(run) or not is_whole(folder, run):
        raise InputError(f"the files of run {run.id} are damaged or outdated; run the study again")
    adata, truth = anndata.read_h5ad(dataset / "input/data.h5ad"), Truth.load(dataset)
    adata.obs_names = truth.names
    ends = np.cumsum(list(record.data.classes.values()), dtype=int)
    names = np.split(truth.class_names, ends)
    for column, codes, classes in zip(record.data.classes, truth.labels, names, strict=False):
        adata.obs[column] = pd.Categorical.from_codes(codes, classes)
    for matrix in record.data.matrices:
        adata.layers[matrix] = load_array(dataset / "truth" / matrix)
    slot = {"embedding": adata.obsm, "labels": adata.obs, "expression": adata.layers}[run.output]
    for name in sorted({"prediction", *prediction_files(run, record.data).values()}):
        prediction = load_array(folder.run(run) / name)
        slot[name] = pd.Categorical(prediction) if run.output == "labels" else prediction
    for group in score_groups(run, record.data):
        if group.clusterer:
            clusters = load_array(folder.run(run) / group.clusters_file)
            found = pd.Categorical.from_codes(clusters, np.arange(clusters.max() + 1))
            adata.obs[f"{group.clusterer_label} for {group.truth}"] = found
    return adata
