import sys

import pytest

from tissuebench import bench
from tissuebench.bench.util.units import parse_duration, parse_size

STUDY = """replicates = 2
clusterers = ["leiden", { name = "leiden", resolution = 0.01 }]

[limits]
memory = "16 GiB"

[[datasets]]
simulator = "tissue"
task = "clustering"
sweep.spots = [1_000, 4_000]

[[datasets]]
simulator = "genes"

[[methods]]
name = "hergast"
epochs = 5
sweep.dic = [true, false]

[[methods]]
name = "eags"
"""


def plan(tmp_path, text=STUDY, encoding="utf-8"):
    (tmp_path / "study.toml").write_bytes(text.encode(encoding))
    return bench.plan_study(tmp_path / "study.toml")


def test_methods_and_controls_run_on_the_datasets_whose_task_they_can_do(tmp_path):
    runs = plan(tmp_path).runs
    methods = {}
    for run in runs:
        methods.setdefault(run.dataset.label, set()).add(run.method.label)
    hergast = {"hergast (dic=true)", "hergast (dic=false)"}
    controls = {"pca", "smoothed-pca", "coordinates", "random-labels"}
    assert methods == {
        "tissue (spots=1000)": hergast | controls,
        "tissue (spots=4000)": hergast | controls,
        "genes": hergast | {"eags", "identity", "gene-means", "spatial-mean", "spot-total"},
    }
    assert len({run.id for run in runs}) == len(runs) == 2 * (6 + 6 + 7)
    assert len({run.dataset_id for run in runs}) == 2 * 3
    assert [c.label for c in runs[0].clusterers] == ["leiden", "leiden (resolution=0.01)"]


def test_the_seed_and_replicate_decide_the_data_and_the_methods_do_not(tmp_path):
    def data_seeds(text):
        return {
            (run.dataset.label, run.replicate, run.data_seed) for run in plan(tmp_path, text).runs
        }

    assert data_seeds(STUDY) == data_seeds(STUDY.replace('"eags"', '"pca"'))
    assert not data_seeds(STUDY) & data_seeds("seed = 1\n" + STUDY)
    assert len({seed for *_, seed in data_seeds(STUDY)}) == 4


def test_stating_a_default_is_the_same_run(tmp_path):
    stated = STUDY.replace("epochs = 5", "epochs = 5\nneighbors = 8")
    assert [run.id for run in plan(tmp_path).runs] == [
        run.id for run in plan(tmp_path, stated).runs
    ]


def test_namesakes_are_labelled_by_what_differs():
    methods = [{"name": "eags", "components": 5}, {"name": "eags", "components": 5, "bandwidth": 9}]
    study = {"datasets": [{"simulator": "genes"}], "methods": methods, "controls": False}
    assert [run.method.label for run in bench.plan_study(study).runs] == [
        "eags",
        "eags (bandwidth=9)",
    ]


def test_a_file_from_a_windows_editor_gives_the_same_plan(tmp_path):
    assert plan(tmp_path, STUDY.replace("\n", "\r\n"), "utf-8-sig").runs == plan(tmp_path).runs
    with pytest.raises(bench.InputError, match="save it as UTF-8"):
        plan(tmp_path, encoding="utf-16")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("replicates", "replicate", "unknown key 'replicate'; did you mean 'replicates'"),
        ("replicates = 2", "replicates = 0", "replicates: should be greater than or equal to 1"),
        ("replicates = 2", "replicates = true", "replicates: should be a valid integer"),
        ("replicates = 2", "replicates = 9000", "171,000 runs; the limit is 20,000"),
        ("replicates = 2", "replicates = ", r"not valid TOML.*line 1"),
        ("replicates = 2", "replicates =\xa02", r"not valid TOML.*replicates =\\xa02"),
        ('name = "eags"', 'Name = "eags"', "name is missing; the keys are: Name"),
        ("replicates = 2", 'metrics = ["ARI"]', "unknown metric 'ARI'; did you mean 'ari'"),
        ("replicates = 2", 'metrics = ["ari"]', "none for imputation"),
        ('["leiden",', '["lieden",', "did you mean 'leiden'"),
        ("resolution", "resolutoin", "clusterer leiden: .*did you mean 'resolution'"),
        ("memory", "memroy", "limits: .*did you mean 'memory'"),
        ('"16 GiB"', "16", "memory: expected a positive amount with a unit"),
        ('"genes"', '"gene"', "dataset 2: unknown simulator 'gene'; did you mean 'genes'"),
        ('simulator = "genes"', 'simulater = "genes"', "did you mean 'simulator'"),
        ('simulator = "genes"', 'path = "absent.h5ad"', "absent.h5ad"),
        ('simulator = "genes"', r'path = "C:\data\x.h5ad"', "write paths with /"),
        ('"genes"', '"genes"\ntask = "clustering"', "no truth for clustering"),
        ('"genes"', '"genes"\ndropout = 1.5', "dropout: should be less than 1"),
        ("task =", "tsak =", "did you mean 'task'"),
        ("sweep.spots", "sweep.spot", "did you mean 'spots'"),
        ("[1_000, 4_000]", "1000", "needs a list"),
        ("[1_000, 4_000]", "[1000, 1000]", "listed twice"),
        ('"hergast"', '"hergsat"', "method 1: unknown method 'hergsat'; did you mean 'hergast'"),
        ("epochs = 5", "epoch = 5", "unknown setting 'epoch'; did you mean 'epochs'"),
        ("epochs = 5", "epochs = 0", "epochs: should be greater than or equal to 1, not 0"),
        ("epochs = 5", 'dic = "no"', "dic is both set and swept"),
        ("epochs = 5", 'cardinality = "no"', "cardinality: should be a valid boolean"),
        ("epochs = 5", 'layer = "PyG"', "layer: should be 'sparse' or 'pyg'"),
        ("epochs = 5", 'radius = "atuo"', "a valid number or 'auto' or 'none', not 'atuo'"),
        ("resolution = 0.01", 'neighbors = "sqr"', "a valid integer or 'sqrt', not 'sqr'"),
        ('"genes"', '"genes"\nspots = "x"\ndistribution = "x"', "a valid integer, not 'x'"),
        ("epochs = 5", "replicates = 5", "move it above the first table"),
        ("[limits]", "[slurm]\nthreads = 2\n[limits]", "move it above the first table"),
        ("replicates = 2", 'metrics = ["ari", "poisson"]', "none that applies to genes"),
        ("epochs = 5", "seed = 5", "given to a method by the harness"),
        ('"eags"', '"absent.py:embed"', "no such file"),
        ('"eags"', '"r"\ncommand = "Rscript x.R"', "a list of arguments"),
    ],
)
def test_mistakes_are_refused_in_one_line(tmp_path, old, new, message):
    assert old in STUDY
    with pytest.raises(bench.InputError, match=message) as caught:
        plan(tmp_path, STUDY.replace(old, new))
    assert "\n" not in str(caught.value)


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("def embed(adata): ...", "needs a decorator"),
        ("import absent_package", "No module named 'absent_package'"),
        ("@smoother\ndef embedd(adata): ...", "did you mean 'embedd'"),
        ("@smoother\ndef embed(adata, *, size): ...", "size has no default"),
    ],
)
def test_mistakes_in_a_method_file_are_refused(tmp_path, write_methods, code, message):
    write_methods(tmp_path, code)
    with pytest.raises(bench.InputError, match=message):
        plan(tmp_path, STUDY.replace('"eags"', '"mine.py:embed"'))


def test_a_run_id_names_what_is_asked_for_wherever_the_project_lies(
    tmp_path, write_methods, make_section
):
    def run_id(folder, code="", size=1, section=None, **writing):
        (project := tmp_path / folder / "env/bin").mkdir(parents=True)
        (project / "python").write_text(f'#!/bin/sh\nexec {sys.executable} "$@"')
        (project / "python").chmod(0o755)
        project = tmp_path / folder
        write_methods(project, f"@smoother\ndef f(adata, *, size, g=lambda x: x): ...\n{code}")
        (section or make_section()).write_h5ad(project / f"{folder}.h5ad", **writing)
        text = f"""
        datasets = [{{ path = "{folder}.h5ad", task = "imputation" }}]
        methods = [{{ name = "{project}/mine.py:f", python = "env", size = {size} }}]
        """
        return plan(project, text).runs[0].id

    annotated, other = make_section(), make_section()
    annotated.obs["unused"], other.obsm["spatial"][0, 0] = 1, 0
    first = run_id("a")
    assert run_id("b", code="edited = True", section=annotated, compression="gzip") == first
    assert first not in (run_id("c", size=2), run_id("d", section=other))


def test_a_module_that_a_library_generates_is_none_of_the_methods_files(tmp_path, write_methods):
    code = """
    open(__file__.replace("mine", "generated"), "w").close()
    import importlib; importlib.invalidate_caches(); import generated
    f = smoother(lambda adata: adata.X)
    """
    write_methods(tmp_path, code)
    runs = plan(tmp_path, STUDY.replace('"eags"', '"mine.py:f"')).runs
    assert {name for run in runs for name in run.method.sources} == {"mine.py"}


def test_units():
    assert [parse_size(t) for t in ["16 GiB", "16G", "1.5gb", "500 MB"]] == [
        2**34,
        2**34,
        15e8,
        5e8,
    ]
    assert [parse_duration(t) for t in ["90 s", "30 min", "1.5h", "2 days"]] == [
        90,
        1800,
        5400,
        172800,
    ]
