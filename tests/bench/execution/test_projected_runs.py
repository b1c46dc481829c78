"""`--project-epochs`, from the plan to the report and the gate."""

import pandas as pd
import pytest

from tissuebench import bench, simulators
from tissuebench.bench.reporting.analysis.findings import Findings
from tissuebench.bench.reporting.brief import findings_as_text
from tissuebench.bench.reporting.figures.scaling import scaling_plots
from tissuebench.bench.worker.projection import Projector
from tissuebench.methods import builtin_methods
from tissuebench.methods.progress import shortening

METHODS = """
@smoother
def trains(adata):
    for epoch in track(range(100_000)):
        time.sleep(0.25)
    return np.full(adata.shape, np.nan)

@smoother
def counts_its_steps(adata):
    history = []
    for epoch in track(range(10)):
        history.append(epoch)
    return adata.X * history[9]

@smoother
def short(adata):
    for epoch in track(range(3)):
        pass
    return adata.X
"""
SLIDE = {"simulator": "tissue", "spots": 300}


@pytest.fixture(scope="module")
def again(tmp_path_factory, write_methods, run_small):
    folder = tmp_path_factory.mktemp("projected")
    file = write_methods(folder, METHODS)
    names = "trains", "counts_its_steps", "short"
    methods = [{"name": f"{file}:{name}", "alias": name} for name in names]
    options = {"project_epochs": 3}
    return lambda: run_small(folder / "out", methods, limits={"time": "1 h"}, options=options)


@pytest.fixture(scope="module")
def results(again):
    return again()


def test_a_projected_run_has_its_own_status_and_column_and_no_scores(results):
    runs = pd.read_csv(results.folder.path / "runs.csv", index_col="method")
    assert runs["status"].tolist() == ["projected", "error", "ok"]
    # A step takes at least its sleep, and the time limit holds only for what was run.
    assert runs["projected_wall_s"]["trains"] >= 25_000 > 3_600 > runs["wall_s"]["trains"]
    assert runs["projected_wall_s"].notna().tolist() == [True, False, False]
    assert "in_full=True" in runs["message"]["counts_its_steps"]
    assert set(results.metrics["method"]) == {"short"}
    with pytest.raises(bench.InputError, match="only projected"):
        results.to_anndata(runs["run_id"]["trains"])


def test_it_is_not_repeated(results, again):
    pd.testing.assert_frame_equal(again().runs, results.runs)


def test_the_summary_marks_it_and_counts_no_failure(results):
    text = findings_as_text(Findings.of(results))
    assert " h (projected)" in text
    assert "1 of 3 runs did not finish" in text


def test_the_growth_figure_has_open_symbols_and_no_measured_time(results, monkeypatch):
    findings = Findings.of(results)
    series = [findings.datasets]
    monkeypatch.setitem(scaling_plots.__globals__, "size_series", lambda _: series)
    (plot,) = scaling_plots(findings)
    seconds = results.runs["projected_wall_s"][0]
    drawn = [line for line in plot.figure.axes[0].lines if seconds in list(line.get_ydata())]
    assert {line.get_mfc() for line in drawn if line.get_marker() != "None"} == {"white"}
    assert [3_600, 3_600] not in [list(line.get_ydata()) for line in plot.figure.axes[0].lines]
    assert findings.costs["wall_s"].notna().tolist() == [False, False, True]


def test_the_gate_refuses_it(results, tmp_path):
    with pytest.raises(bench.InputError, match="holds projected runs"):
        bench.write_baseline(results, tmp_path / "baseline")
    with pytest.raises(bench.InputError, match="holds projected runs"):
        bench.check_results(results, results)


def test_only_methods_with_a_schedule_get_another_id():
    methods = ["pca", "banksy", "hergast", "const-pretrained", "sigra", "bayesspace"]
    study = {"datasets": [SLIDE], "methods": methods, "controls": False}
    full, five, six = (
        [run.id for run in bench.plan_study(study | {"project_epochs": epochs}).runs]
        for epochs in (None, 5, 6)
    )
    assert [len(set(ids)) for ids in zip(full, five, six, strict=True)] == [1, 1, 3, 3, 3, 3]
    with pytest.raises(bench.InputError, match="project_epochs"):
        bench.plan_study(study, overrides={"project_epochs": 2})


@pytest.mark.parametrize(
    ("name", "skipped"),
    [
        ("hergast", 25),
        ("stagate", 25),
        ("graphst", 25),
        ("sedr", 25 + 24),  # one more epoch is run, in which the target is updated
        ("const", 25 + 24),
        ("const-pretrained", 25),
        ("sigra", 25),
        ("bayesspace", 25),
        ("spagcn", 0),
    ],
)
def test_every_stage_of_the_built_in_methods_is_cut(name, skipped):
    adata = simulators.tissue(spots=100, genes=40, stain=name == "sigra")
    projector = Projector(5, lambda: (0, 0), resident=lambda: 0)
    schedule = {"iterations" if name == "bayesspace" else "epochs": 30}
    with shortening(projector):
        builtin_methods()[name].run(adata, n_clusters=3, **schedule)
    assert projector.skipped.get("steps", 0) == skipped
