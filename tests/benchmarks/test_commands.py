"""Whole commands at their defaults, in the working tree and at another commit, taking turns.

`make benchmark BEFORE=COMMIT` names that commit. These are wall times, so use an idle machine.
The targets are shares of the time at commit 0b7a541.
"""

import os
import resource
import shutil
import subprocess
import sys
import time
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import csv

from tissuebench import simulators

ROUNDS = 3  # of the commands that take seconds; the least time counts


class Took(NamedTuple):
    wall_s: float
    cpu_s: float


def command(tree, *arguments, cwd):
    """Run `tissuebench` from a tree, as a user's shell would."""
    # The commands choose their own number of threads.
    environment = {key: value for key, value in os.environ.items() if not key.startswith("OMP_")}
    cwd.mkdir(exist_ok=True)
    before = time.perf_counter(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    subprocess.run(
        [sys.executable, "-P", "-m", "tissuebench.bench", *map(str, arguments)],
        cwd=cwd,
        env=environment | {"PYTHONPATH": str(tree)},
        stdout=subprocess.DEVNULL,
        check=True,
    )
    after = time.perf_counter(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    return Took(*np.subtract(after, before))


WARM_UP = """
controls = false
methods = [{name = "hergast", epochs = 2}, "eags"]
datasets = [
  {simulator = "tissue", spots = 26_000, genes = 300},
  {simulator = "tissue", spots = 26_000, genes = 300, task = "imputation"},
]
"""


@pytest.fixture(scope="module")
def compiled(trees, tmp_path_factory):
    """Have both trees compile their kernels, which users wait for only once."""
    folder = tmp_path_factory.mktemp("warm-up")
    (file := folder / "study.toml").write_text(WARM_UP)
    for tree in trees:
        command(tree, "run", file, cwd=folder / tree.name)


@pytest.fixture
def in_turns(benchmark, trees, tmp_path):
    """Call `work(tree, folder)` for each tree, and give each one's least time."""

    def turns(work, rounds):
        return [
            [work(tree, tmp_path / f"{tree.name}-{turn}") for tree in trees]
            for turn in range(rounds)
        ]

    def timed(work, rounds=1):
        return [Took(*least) for least in np.min(benchmark.pedantic(turns, (work, rounds)), axis=0)]

    return timed


def compared(then, now, target, unit="s"):
    verdict = "met" if now / then <= target else "missed"
    return f"{then:.1f} {unit} then, {now:.1f} now: {now / then:.2f} (target {target}, {verdict})"


def study(in_turns, tmp_path, method, dataset, *options):
    """Run a method with its controls. Give both times, and both tables of runs."""
    text = f'methods = ["{method}"]\n{"".join(options)}\n[[datasets]]\nsimulator = "tissue"\n'
    (file := tmp_path / "study.toml").write_text(text + dataset)
    times = in_turns(lambda tree, cwd: command(tree, "run", file, "--out", "out", cwd=cwd))
    runs = [pd.read_csv(tmp_path / f"{tree}-0/out/runs.csv") for tree in ("before", "now")]
    assert all(set(each["status"]) == {"ok"} for each in runs)
    return times, runs


@pytest.mark.usefixtures("compiled")
def test_imputation_of_80_000_spots(in_turns, report, tmp_path):
    dataset = 'task = "imputation"\nspots = 80_000\ndropout = 0.3\n'
    (then, now), _ = study(in_turns, tmp_path, "eags", dataset)
    sizes = [
        sum(file.stat().st_size for file in (tmp_path / f"{tree}-0").rglob("*")) / 1e6
        for tree in ("before", "now")
    ]
    report(time=compared(then.wall_s, now.wall_s, 0.4), disk=compared(*sizes, 0.25, "MB"))


@pytest.mark.usefixtures("compiled")
def test_clustering_of_80_000_spots(in_turns, report, tmp_path):
    (then, now), _ = study(in_turns, tmp_path, "hergast", "spots = 80_000\n")
    report(time=compared(then.wall_s, now.wall_s, 0.6))


@pytest.mark.usefixtures("compiled")
def test_hergast_on_640_000_spots(in_turns, report, tmp_path):
    options = "controls = false\n", 'metrics = ["ari"]\n'
    (then, now), runs = study(in_turns, tmp_path, "hergast", "spots = 640_000\n", *options)
    report(to_the_embedding=compared(*(each["wall_s"].item() for each in runs), 0.6))
    report(whole_command=compared(then.wall_s, now.wall_s, 0.6))


@pytest.fixture
def first_result(tmp_path):
    section = simulators.tissue(spots=1_000, genes=300, layout="irregular", seed=7)
    section.uns.clear()
    section.write_h5ad(path := tmp_path / "section.h5ad")
    arguments = "run", "--data", path, "--label", "domain", "--method", "banksy"
    return lambda tree, cwd: command(tree, *arguments, cwd=cwd)


def test_a_first_result(in_turns, report, first_result):
    then, now = in_turns(first_result, ROUNDS)
    report(time=compared(then.wall_s, now.wall_s, 0.5))


def test_nothing_to_do(in_turns, report, first_result):
    def again(tree, cwd):
        first_result(tree, cwd)
        return first_result(tree, cwd)

    then, now = in_turns(again, ROUNDS)
    report(time=compared(then.wall_s, now.wall_s, 0.33))


def test_the_report_of_real(in_turns, report, trees):
    def write_report(tree, cwd):
        shutil.copytree(trees[0] / "tissuebench/results/accuracy/real", cwd / "real")
        return command(tree, "report", "real", cwd=cwd)

    then, now = in_turns(write_report, ROUNDS)
    report(processor_time=compared(then.cpu_s, now.cpu_s, 0.5))


def write_table(path, header, columns, delimiter=","):
    options = csv.WriteOptions(quoting_style="none", include_header=False, delimiter=delimiter)
    with path.open("wb") as file:
        file.write(header.encode())
        csv.write_csv(pa.table(columns, names=list(map(str, range(len(columns))))), file, options)


def test_reading_200_000_merscope_cells(in_turns, report, tmp_path):
    (folder := tmp_path / "merscope").mkdir()
    rng = np.random.default_rng(0)
    cells, genes = 10**18 + np.arange(200_000), [f"G{number}" for number in range(500)]
    counts = [rng.poisson(mean, len(cells)) for mean in rng.gamma(0.5, 1, len(genes))]
    write_table(folder / "cell_by_gene.csv", f"cell,{','.join(genes)}\n", [cells, *counts])
    places = rng.uniform(0, 5_000, (2, len(cells)))
    write_table(folder / "cell_metadata.csv", "EntityID,center_x,center_y\n", [cells, *places])
    then, now = in_turns(lambda tree, cwd: command(tree, "inspect", folder, cwd=cwd), ROUNDS)
    report(time=compared(then.wall_s, now.wall_s, 0.5))


def test_reading_a_gem_of_20_million_lines(in_turns, report, tmp_path):
    rng, lines = np.random.default_rng(0), 20_000_000
    names = pa.array([f"Gene{number}" for number in range(20_000)])
    genes = names.take(np.sort(rng.integers(len(names), size=lines)))
    columns = [genes, *rng.integers(10_000, size=(2, lines)), rng.geometric(0.8, lines)]
    header = "#FileFormat=GEMv0.1\ngeneID\tx\ty\tMIDCount\n"
    write_table(gem := tmp_path / "chip.gem", header, columns, "\t")
    then, now = in_turns(lambda tree, cwd: command(tree, "inspect", gem, cwd=cwd), ROUNDS)
    report(time=compared(then.wall_s, now.wall_s, 0.5))
