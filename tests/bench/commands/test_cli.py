import os
import subprocess
import sys

import anndata
import numpy as np
import pytest
import torch

from tissuebench import simulators
from tissuebench.bench.commands.main import main
from tissuebench.methods import builtin_methods

RUN = "run --data section.h5ad --label band --method pca"


@pytest.fixture
def section(tmp_path, make_section):
    adata = make_section()
    adata.obs["one"] = adata.obs["band"].cat.set_categories(["band 0"])
    adata.layers["halved"] = adata.X / 7
    adata.write_h5ad(tmp_path / "section.h5ad")
    return adata


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (RUN.replace("section", "absent"), "absent.h5ad"),
        (RUN.replace("band", "bnad"), "did you mean 'band'"),
        (RUN.replace("band", "one"), "has 1 class"),
        (RUN.replace(" --label band", ""), "needs a label column"),
        (RUN.replace("pca", "hergsat"), "did you mean 'hergast'"),
        (RUN.replace("pca", "eags"), "set the task to imputation"),
        (RUN + " --shard 0/2", "counts from 1"),
        (RUN + " --jobs 9999", "cores of their own"),
        (RUN + " --out section.h5ad", "is a file"),
        (RUN + " --replicats 2", "--replicates"),
        ("run", "give a study"),
        ("run quik", "did you mean 'quick'"),
        ("run absent.toml", "no such study file"),
        ("run section.h5ad", "use --data"),
        ("run quick --task imputation", "names its own"),
        ("run quick --method hergsat", "did you mean 'hergast'"),
        ("run quick --time 10", "time: expected a positive amount with a unit"),
        (RUN + " --memory lots", "memory: expected a positive amount with a unit"),
        (RUN + " --spots 100", "need a simulated dataset"),
        ("list metods", "methods"),
        ("simulate tisue --out x.h5ad", "did you mean 'tissue'"),
        ("simulate genes --out x.h5ad --set spot=5", "did you mean 'spots'"),
        ("simulate genes --out x.h5ad --set spots", "KEY=VALUE"),
        ("simulate genes --out section.h5ad", "already exists"),
        ("apply pca section.h5ad --out section.h5ad --overwrite", "never overwritten"),
        ("apply pca section.h5ad --out x.h5ad --set components=many", "valid integer"),
        ("apply pca section.h5ad --out x.h5ad --task imputation", "cannot do imputation"),
        ("apply random-labels section.h5ad --out x.h5ad", "--n-clusters"),
        pytest.param(
            RUN + " --device cuda",
            "--device cuda",
            marks=pytest.mark.skipif(torch.cuda.is_available(), reason="needs to lack a GPU"),
        ),
    ],
)
def test_unusable_input_gives_one_line_and_exit_2_before_anything_runs(
    cli, tmp_path, section, command, message
):
    status, out, err = cli(*command.split())
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert message in err
    assert [path.name for path in tmp_path.iterdir()] == ["section.h5ad"]


def test_a_run_that_ends_in_error_exits_1(cli, tmp_path, write_methods):
    write_methods(tmp_path, "@smoother\ndef broken(adata): 1 / 0")
    study = 'controls = false\nmethods = ["mine.py:broken"]\ndatasets = [{simulator = "genes"}]'
    (tmp_path / "study.toml").write_text(study)
    status, _, err = cli("run", "study.toml")
    assert status == 1
    assert "ZeroDivisionError" in err


def test_apply_says_in_a_line_what_went_wrong(cli, tmp_path, section, write_methods):
    write_methods(tmp_path, "@smoother\ndef short(adata): return adata.X[1:]")
    status, _, err = cli("apply", "mine.py:short", "section.h5ad", "--out", "x.h5ad")
    assert (status, "has shape (149, 24)" in err) == (1, True)
    status, _, err = cli(
        "apply", "hergast", "section.h5ad", "--out", "x.h5ad", "--set", "radius=1e-9"
    )
    assert (status, "joins no spots" in err) == (2, True)
    assert not (tmp_path / "x.h5ad").exists()


def test_dry_run_lists_quick_and_writes_nothing(cli, tmp_path):
    status, out, _ = cli("run", "quick", "--dry-run")
    rows = [line.split("\t") for line in out.splitlines()[1:-1]]
    assert status == 0
    assert {row[1] for row in rows} == {"clustering", "imputation"}
    controls = {name for name, method in builtin_methods().items() if method.control}
    controls.remove("pca-harmony")  # which is for several slides
    controls -= {name for name in controls if builtin_methods()[name].outputs == ("genes",)}
    assert {row[4] for row in rows} >= {"hergast", "eags", *controls}
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("arguments", [["--help"], ["list"]])
def test_help_and_list_import_nothing_heavy(arguments):
    code = f"from {main.__module__} import *; main({arguments}); print(*sys.modules)"
    words = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert words & {"hergast", "simulate"}
    assert not words & {"torch", "anndata", "pandas", "sklearn", "matplotlib"}
    assert "scipy" not in words or arguments == ["list"]  # which reads the metrics' modules


@pytest.mark.parametrize(
    ("kind", "name", "row"),
    [
        ("methods", "pca", "components 50 "),
        ("simulators", "genes", "distribution zip Zero-inflated"),
        ("clusterers", "leiden", "neighbors 15 Neighbours of each spot"),
    ],
)
def test_list_describes_one_components_settings(cli, kind, name, row):
    status, out, _ = cli("list", kind, name)
    assert status == 0
    assert row in " ".join(out.split())
    assert f"did you mean {name!r}" in cli("list", kind, name + "s")[2]


@pytest.mark.parametrize(
    ("name", "slot", "extra"),
    [
        ("pca", "obsm", []),
        ("eags", "layers", []),
        ("random-labels", "obs", ["--n-clusters", 3]),
        ("hergast", "obsm", ["--set", "epochs=2", "--set", "dic=False"]),
        ("hergast", "layers", ["--set", "epochs=2", "--task", "imputation"]),
    ],
)
def test_apply_keeps_the_input_and_adds_the_output(cli, tmp_path, section, name, slot, extra):
    before = (tmp_path / "section.h5ad").read_bytes()
    assert cli("apply", name, "section.h5ad", "--out", "out.h5ad", *extra)[0] == 0
    result = anndata.read_h5ad(tmp_path / "out.h5ad")
    assert getattr(result, slot)[name].shape[0] == 150
    assert result.obs[["band", "one"]].equals(section.obs)
    assert (
        (result.layers["halved"] != section.layers["halved"]).nnz
        == (result.X != section.X).nnz
        == 0
    )
    assert (tmp_path / "section.h5ad").read_bytes() == before
    if name == "eags":
        assert abs(result.layers[name] - builtin_methods()[name](section)).max() < 1e-5


def test_simulate_writes_what_the_python_function_gives(cli):
    settings = ["--set", "spots=100", "--set", "pattern=ring", "--seed", 3]
    assert cli("simulate", "genes", "--out", "a.h5ad", *settings)[0] == 0
    assert cli("simulate", "genes", "--out", "b.h5ad", *settings, "--set", "dropout=0.5")[0] == 0
    clean, dropped = anndata.read_h5ad("a.h5ad"), anndata.read_h5ad("b.h5ad")
    assert np.array_equal(clean.X, simulators.genes(seed=3, spots=100, pattern="ring").X)
    assert (dropped.X == 0).mean() == pytest.approx(0.5, abs=0.01)


def test_output_that_nobody_reads_ends_without_a_complaint():
    reading, writing = os.pipe()
    os.close(reading)
    command = [sys.executable, "-m", "tissuebench.bench", "list", "datasets"]
    done = subprocess.run(command, stdout=writing, stderr=subprocess.PIPE, check=False)
    os.close(writing)
    assert done.stderr == b""


def test_on_windows_the_advice_is_to_use_wsl(tmp_path):
    code = "import runpy, sys; sys.modules['resource'] = None\n"
    code += "runpy.run_module('tissuebench.bench', run_name='__main__')"
    command = [sys.executable, "-c", code, "run", "quick"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert "use WSL" in done.stderr


@pytest.mark.parametrize(("options", "expected"), [([], "1"), (["--threads", "2"], "2")])
def test_threads_follow_the_option_or_else_the_variable(
    cli, tmp_path, monkeypatch, options, expected
):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    monkeypatch.setattr("joblib.cpu_count", lambda: 2)
    monkeypatch.setattr("tissuebench.bench.api.run.write_report", lambda results: None)
    (tmp_path / "study.toml").write_text(
        """controls = false
        datasets = [{simulator = "genes", spots = 20, genes = 4}]
        [[methods]]
        name = "tool"
        command = ["sh", "-c", "echo threads=$OPENBLAS_NUM_THREADS", "{input}", "{output}"]
        output = "expression"
        scale = "counts"
        """
    )
    cli("run", "study.toml", "--out", "out", *options)
    (log,) = tmp_path.glob("out/runs/*/log.txt")
    assert f"threads={expected}\n" in log.read_text()
