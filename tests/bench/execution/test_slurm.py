import os
import shutil

import pytest

from tissuebench import bench
from tissuebench.bench.execution.slurm import job_options

LIMITS = {"memory": "1 GiB", "time": "10 min"}
DATASETS = [{"simulator": "genes", "sweep": {"spots": [20, 30]}}]


def test_jobs_ask_for_more_than_the_limits_and_take_the_study_options():
    study = {"datasets": DATASETS, "methods": ["hergast"], "limits": LIMITS, "threads": 8}
    plan = bench.plan_study(
        study | {"slurm": {"partition": "long", "job-name": "x"}}, device="cuda"
    )
    hergast, control = plan.series()[:2]
    expected = {"job_name": "x", "cpus_per_task": 8, "mem": "3G", "time": 80, "partition": "long"}
    assert job_options(plan, control) == expected
    assert job_options(plan, hergast) == expected | {"gres": "gpu:1"}


def test_slurm_needs_limits(tmp_path, run_small):
    with pytest.raises(bench.InputError, match="needs memory and time"):
        run_small(tmp_path / "out", ["identity"], options={"executor": "slurm"})
    assert not (tmp_path / "out").exists()


@pytest.mark.skipif(
    not (os.environ.get("TISSUEBENCH_TEST_SLURM") and shutil.which("sbatch")),
    reason="submits real jobs: set TISSUEBENCH_TEST_SLURM where sbatch works",
)
def test_slurm_gives_the_scores_of_a_local_run(tmp_path, run_small):
    local, slurm = (
        run_small(
            tmp_path / executor,
            ["identity", "eags"],
            datasets=DATASETS,
            limits=LIMITS,
            options={"executor": executor},
        )
        for executor in ["local", "slurm"]
    )
    assert set(slurm.runs["status"]) == {"ok"}
    assert slurm.metrics.equals(local.metrics)
