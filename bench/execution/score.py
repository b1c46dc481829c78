"""Takes the scores that one run still lacks, in a process apart from the method's."""

from pathlib import Path
from typing import Any

from ..records.plan import Run
from ..records.results import DatasetRecord, Scores
from ..scoring.registry import score_groups, task_named
from ..scoring.scoring import Scoring
from ..store.folder import ResultsFolder
from ..worker.channel import Channel
from ..worker.reporter import Reporter


def score(request: dict[str, Any], channel: Channel) -> dict[str, Any]:
    """Score a run. Each clustering is a stage named by its group's key, so that it is timed."""
    folder = ResultsFolder(Path(request["folder"]))
    run = Run.model_validate(request["run"])
    data = DatasetRecord.model_validate(request["data"])
    scores = Scores.model_validate(request["scores"])
    with Reporter(channel).measuring():
        complete_scores(folder, run, data, scores, str(request["planned_at"]))
    return scores.model_dump()


def score_kept_labels(request: dict[str, Any], channel: Channel) -> dict[str, Any]:
    """Add the missing metrics to runs that came from another folder with their labels."""
    folder = ResultsFolder(Path(request["folder"]))
    completed = []
    for run in map(Run.model_validate, request["runs"]):
        data, scores = folder.dataset_record(run), folder.scores(run)
        assert data is not None
        assert scores is not None
        made_by = dict(scores.clusterer_versions)
        complete_scores(folder, run, data, scores, command="")
        scores.clusterer_versions = made_by  # since nothing was clustered again
        completed.append(scores.model_dump())
    return {"scores": completed}


def complete_scores(
    folder: ResultsFolder, run: Run, data: DatasetRecord, scores: Scores, command: str
) -> None:
    """Add to `scores` each group of scores that the run is still owed."""
    groups = [group for group in score_groups(run, data) if not group.is_complete(scores)]
    if not groups:
        return
    task = task_named(run.dataset.task)
    record = folder.record(run)
    notes = record.notes if record else {}
    metrics = {each.name: each for each in task.metrics}
    scoring = Scoring(
        run, data, folder.dataset(run), folder.run(run), notes, scores, metrics, command
    )
    task.score(scoring, groups)
