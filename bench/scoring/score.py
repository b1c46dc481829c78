"""The step that scores one run, in a process apart from the method's. It does what is missing."""

from pathlib import Path
from typing import Any

import numpy as np

from ...methods.graphs import Space
from ...methods.progress import stage
from ..arrays import has_array, load_array, save_array
from ..results.folder import Folder
from ..results.records import DatasetRecord, Scored, Scores
from ..results.stored import Truth
from ..study.specs import Run
from ..worker.channel import Channel
from ..worker.reporter import Reporter
from .clusterers import CLUSTERERS
from .groups import ScoreGroup, score_groups
from .label_inputs import REFERENCE_PATCH_SIZE, LabelInputs
from .metrics import METRICS, of_truth
from .scale import Expression


def score(request: dict[str, Any], channel: Channel) -> dict[str, Any]:
    """Clustering is reported as stages named by group key, so that the harness can time it."""
    folder, run = Folder(Path(request["folder"])), Run.model_validate(request["run"])
    data = DatasetRecord.model_validate(request["data"])
    scores = Scores.model_validate(request["scores"])
    truth, prediction = Truth.load(folder.dataset(run)), load_array(folder.run(run) / "prediction")

    with Reporter(channel).measuring():
        for group in score_groups(run, data):
            if group.is_complete(scores):
                continue
            is_new = group.key not in scores.groups
            scored = scores.groups.setdefault(group.key, Scored())
            owed = [METRICS[name] for name in group.metrics if name not in scored.values]
            if run.output == "expression":
                arguments = _expression_arguments(folder, run, data, group, truth, prediction)
                scored.values |= {metric.name: metric.function(**arguments) for metric in owed}
                continue
            labels = prediction
            if group.clusterer:
                file = folder.run(run) / group.clusters_file
                if is_new or not has_array(file):
                    scored.resolution = _cluster(run, data, group, np.array(prediction), file)
                labels = load_array(file)
            scored.n_clusters = len(np.unique(labels))
            true_labels = truth.labels[list(data.classes).index(group.truth)]
            space = Space(np.asarray(truth.coordinates, dtype=np.float64), truth.slides)
            inputs = LabelInputs(true_labels, space, _patch_size(folder, run))
            for metric in owed:
                scored.values[metric.name] = inputs.score(metric, labels)
                if metric.ignores_truth:
                    scored.values[of_truth(metric.name)] = inputs.score(metric, true_labels)
    return scores.model_dump()


def _cluster(
    run: Run, data: DatasetRecord, group: ScoreGroup, embedding: Any, file: Path
) -> float | None:
    assert group.clusterer is not None
    clusterer = CLUSTERERS[group.clusterer.name].model_validate(group.clusterer.settings)
    with stage(group.key):
        found = clusterer.cluster(embedding, n_clusters=data.classes[group.truth], seed=run.seed)
    save_array(file, found.labels.astype(np.int32))
    return found.resolution


def _patch_size(folder: Folder, run: Run) -> int:
    record = folder.record(run)
    noted = record.notes.get("patch_size") if record else None
    # A user's method can note anything under that name.
    return noted if type(noted) is int and noted > 0 else REFERENCE_PATCH_SIZE


def _expression_arguments(
    folder: Folder, run: Run, data: DatasetRecord, group: ScoreGroup, truth: Truth, prediction: Any
) -> dict[str, Any]:
    true_matrix = load_array(folder.dataset(run) / "truth" / group.truth)
    scale = run.method.scale or "counts"
    return {
        "truth": Expression.of(true_matrix, spot_total=data.spot_total),
        "predicted": Expression.of(prediction, scale=scale, spot_total=data.spot_total),
        "genes": truth.scored_genes,
        "input_totals": truth.input_totals,
    }
