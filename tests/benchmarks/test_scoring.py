"""The cost of scoring imputation, which is taken in a fresh process as in a study."""

import json
import subprocess
import sys

import pytest

from tissuebench import bench
from tissuebench.bench.execution.prepare import prepare
from tissuebench.bench.store.folder import ResultsFolder

SCORE = """
import json, sys, time
from pathlib import Path
from tissuebench.bench.execution.score import complete_scores
from tissuebench.bench.records.plan import Run
from tissuebench.bench.records.results import DatasetRecord, Scores
from tissuebench.bench.scoring.registry import score_groups
from tissuebench.bench.store.folder import ResultsFolder
folder, run, data = json.loads(sys.argv[1])
run, data, scores = Run(**run), DatasetRecord(**data), Scores()
complete_scores(ResultsFolder(Path(folder)), run, data, scores, "")
peak = next(line for line in open("/proc/self/status") if "VmHWM" in line).split()[1]
(group,) = (each for each in score_groups(run, data) if each.truth == "means")
usage = {"cpu_s": round(time.process_time(), 1), "peak_mib": int(peak) // 1024}
print(json.dumps(usage | {"pearson": scores.groups[group.key].values["pearson"]}))
"""


PREPARE = """
import tempfile
from tissuebench import bench
from tissuebench.bench.execution.prepare import prepare
dataset = dict(simulator="tissue", task="imputation", spots=160_000, dropout=0.5, means={})
run = bench.plan_study(dict(datasets=[dataset], methods=["identity"])).runs[0]
with tempfile.TemporaryDirectory() as target:
    prepare(dict(dataset=run.dataset.model_dump(), seed=0, target=target), None)
"""


@pytest.mark.parametrize("means", [False, True])
def test_making_a_dataset(peak_of_fresh_process, means):
    assert peak_of_fresh_process(PREPARE.format(means)) < 160_000 * 2_000 * 4


@pytest.mark.linux
@pytest.mark.parametrize(("spots", "genes"), [(2_500, 500), (80_000, 2_000), (640_000, 2_000)])
def test_scoring_a_dense_prediction(benchmark, report, tmp_path, spots, genes):
    dataset = {"simulator": "tissue", "task": "imputation", "dropout": 0.5, "means": True}
    study = {"datasets": [dataset | {"spots": spots, "genes": genes}], "methods": ["identity"]}
    run, folder = bench.plan_study(study).runs[0], ResultsFolder(tmp_path)
    target = folder.dataset(run)
    data = prepare({"dataset": run.dataset.model_dump(), "seed": 0, "target": str(target)}, None)
    folder.run(run).mkdir(parents=True)
    (folder.run(run) / "prediction.npy").hardlink_to(target / "truth/means.npy")
    command = [sys.executable, "-c", SCORE, json.dumps([str(tmp_path), run.model_dump(), data])]
    found = json.loads(benchmark.pedantic(subprocess.check_output, (command,)))
    report(**found)
    assert found["pearson"] == pytest.approx(1, abs=1e-4)  # the prediction is the true means
