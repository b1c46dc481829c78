"""Projections from five epochs against full runs, on the slides of the `scalability` study.

Everything takes days on one core, so choose with -k, as in `-k "default and 20000 and sedr"`.
The `short` schedules are for a quick look. On a busy machine, read the processor time only.
"""

import pytest

from tissuebench import bench

TIME_TARGET, MEMORY_TARGET = 0.15, 0.10
SHORT_EPOCHS = {
    "hergast": 50,
    "hergast-released": 50,
    "stagate": 50,
    "graphst": 100,
    "sedr": 50,
    "const": 30,
    "const-pretrained": 30,
    "sigra": 15,
    "xsigra": 15,
}
CASES = {  # the method, and its short schedule
    f"{name}-{'dic' if dic else 'whole'}": ({"name": name, "dic": dic}, {"epochs": epochs})
    for name, epochs in SHORT_EPOCHS.items()
    for dic in (True, False)
} | {"bayesspace": ({"name": "bayesspace"}, {"iterations": 5_000})}
STUDY = {"controls": False, "own_pipelines": False, "clusterers": ["kmeans"], "metrics": ["ari"]}


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    """One folder, so that each slide is made once."""
    return tmp_path_factory.mktemp("projection")


def record_of(method, spots, out, **options):
    dataset = {"simulator": "tissue", "spots": spots, "stain": "sigra" in method["name"]}
    study = STUDY | {"datasets": [dataset], "methods": [method], "threads": 1}
    results = bench.run_study(study, out, report=False, quiet=True, **options)
    record = results.folder.record(results.manifest.plan.runs[0])
    if record.status in ("unavailable", "out_of_memory"):
        pytest.skip(record.message)
    assert record.status == "ok", record.message
    return record


@pytest.mark.parametrize("schedule", ["default", "short"])
@pytest.mark.parametrize("spots", [20_000, 80_000])
@pytest.mark.parametrize("case", CASES)
def test_against_a_full_run(benchmark, report, out, case, spots, schedule):
    method = CASES[case][0] | (CASES[case][1] if schedule == "short" else {})
    if case.startswith(("hergast", "bayesspace")):  # compiling kernels would add to one peak
        record_of(CASES[case][0] | dict.fromkeys(CASES[case][1], 3), 500, out)
    cut = record_of(method, spots, out, project_epochs=5)
    full = benchmark.pedantic(record_of, (method, spots, out)).cost
    pairs = {
        "cpu_s": (cut.cost.cpu_s + cut.skipped.cpu_s, full.cpu_s),
        "wall_s": (cut.projected_wall_s, full.wall_s),
        "peak_mib": (cut.cost.peak_rss_mib, full.peak_rss_mib),
    }
    report(**{name: f"{a:.1f} for {b:.1f} ({a / b - 1:+.1%})" for name, (a, b) in pairs.items()})
    assert pairs["cpu_s"][0] == pytest.approx(full.cpu_s, rel=TIME_TARGET)
    assert pairs["peak_mib"][0] == pytest.approx(full.peak_rss_mib, rel=MEMORY_TARGET)
