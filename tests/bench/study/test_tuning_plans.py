"""What `tune` plans, and what may choose for what."""

import anndata
import numpy as np
import pytest
from scipy import sparse

from tissuebench import bench
from tissuebench.bench.study.groups import counts_digest, units_of
from tissuebench.bench.study.tuning import folds
from tissuebench.bench.study.tuning.grids import variants_in
from tissuebench.methods.registry import shipped_methods

TUNED = {"name": "pca", "tune": {"components": [5, 50]}}
SIMULATED = {"simulator": "tissue", "spots": 100}


def planned(*methods, datasets=(SIMULATED,), overrides=None, **study):
    study = {"controls": False, "replicates": 2, "datasets": [*datasets]} | study
    return bench.plan_study(study | {"methods": [*methods]}, overrides=overrides)


def grids(plan):
    found = {}
    for run in plan.all_runs:
        if run.replicate == 0 and (tuning := run.method.tuning):
            found.setdefault(tuning.label, []).append(tuning.variant)
    return found


@pytest.fixture
def sections(make_section, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for seed, name in enumerate("abcd"):
        make_section(seed=seed, spots=40).write_h5ad(f"{name}.h5ad")

    def entry(names, **keys):
        paths = [f"{name}.h5ad" for name in names]
        return {"path": paths, "label": "band", "goal": "domains"} | keys

    return entry


def choosers(*datasets):
    runs = [run for run in planned(TUNED, datasets=datasets).runs if not run.method.tuning.position]
    return {
        runs[fold.held_out[0]].dataset.label: (
            sorted({runs[each].dataset.label for each in fold.choosing}),
            fold.basis,
        )
        for fold in folds.folds_of(runs)
    }


def test_variants_have_the_ids_of_a_sweep_and_the_default_comes_first():
    values = {"components": [5, 50], "total": [100, 10_000]}
    tuned, swept = (planned({"name": "pca", key: values}) for key in ("tune", "sweep"))
    assert sorted(run.id for run in tuned.runs) == sorted(run.id for run in swept.runs)
    assert tuned.runs[0].id == planned("pca").runs[0].id


def test_a_run_that_a_plain_entry_shares_is_planned_once():
    plan = planned(TUNED | {"alias": "tuned"}, "pca")
    assert len({run.id for run in plan.runs}) == len(plan.runs) == 4
    assert {run.id for run in plan.shared} == {run.id for run in planned("pca").runs}


def test_the_switch_tunes_what_has_a_grid_and_leaves_alone_what_an_entry_sets():
    methods = [
        *(
            "banksy",
            "mender-authors",
            {"name": "sedr", "tune": False},
            {"name": "const", "neighbors": 5},
        ),
        {"name": "hergast", "expression_neighbors": 0},
    ]
    plan = planned(*methods, tune=True)
    assert list(grids(plan)) == ["banksy", "hergast"]
    assert grids(plan)["hergast"] == ["neighbors=8", "neighbors=4"]
    assert plan.notes[0].startswith("Variants to try: banksy 3, mender-authors 1 (not tuned), sedr")
    assert planned(*methods, overrides={"tune": True}).runs == plan.runs
    assert not grids(planned(*methods))


@pytest.mark.parametrize("name", [name for name, m in shipped_methods().items() if m.tune])
def test_our_grids_keep_to_the_budget_and_hold_the_default(name):
    method = shipped_methods()[name]
    variants, defaults = variants_in(method.tune), method.facts["defaults"]
    assert 2 <= len(variants) <= 3
    assert method.tune_source
    # A default that depends on the data is worked out by the method, as one of the grid's values.
    assert any(all(defaults[k] in (v, None, "auto") for k, v in each.items()) for each in variants)
    dataset = SIMULATED | {"task": "imputation"} if method.outputs == ("expression",) else SIMULATED
    assert len(grids(planned(name, datasets=[dataset], tune=True))[name]) == len(variants)


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({"tune": {"components": 5}}, "tune.components needs a list"),
        ({"tune": {"components": [5]}}, "at least two"),
        ({"tune": {"components": [5, 5]}}, "components=5 twice"),
        ({"tune": {"component": [5, 6]}}, "unknown setting 'component'"),
        ({"tune": {"components": [5, -1]}}, "components: should be greater"),
        ({"tune": "components"}, "write tune.SETTING"),
        ({"tune": True}, "declares no grid"),
        (TUNED | {"components": 5}, "cannot also be set"),
        (TUNED | {"sweep": {"components": [7]}}, "cannot also be set"),
        (TUNED | {"per_dataset": {"tissue": {"components": 7}}}, "cannot also be set"),
        ({"tune": {key: [*range(1, 2000)] for key in ("components", "total")}}, "limit is 1,000"),
    ],
)
def test_a_bad_grid_is_refused(entry, message):
    with pytest.raises(bench.InputError, match=message):
        planned({"name": "pca"} | entry)


def test_a_study_that_cannot_tune_is_refused(sections):
    with pytest.raises(bench.InputError, match="give one entry an alias"):
        planned("pca", TUNED)
    with pytest.raises(bench.InputError, match="no method has a grid"):
        planned("pca", tune=True)
    with pytest.raises(bench.InputError, match="with one replicate"):
        planned(TUNED, datasets=[SIMULATED | {"sweep": {"depth": [50, 100]}}], replicates=1)
    with pytest.raises(bench.InputError, match="no score against a truth"):
        planned(TUNED, metrics=["chaos"])
    anndata.read_h5ad("a.h5ad").write_h5ad("copy.h5ad")
    for datasets in (
        [sections("a")],
        [sections("a", sweep={"thin": [0.5, 0.8]})],
        [sections("a"), sections(["copy"], thin=0.5)],
        [sections("a"), sections("b", goal="cell-types")],
        [sections("a"), SIMULATED | {"goal": "domains"}],
    ):
        with pytest.raises(bench.InputError, match=r"pca cannot be tuned on a.*study has none"):
            planned(TUNED, datasets=datasets)


def test_a_copy_in_another_order_or_form_is_the_same_section(sections):
    original = anndata.read_h5ad("a.h5ad")
    original[::-1].copy().write_h5ad("rows.h5ad")
    original[:, ::-1].copy().write_h5ad("genes.h5ad")
    renamed = anndata.AnnData(original.X.toarray().astype(int)[::-1, ::-1])
    renamed.obs["band"] = original.obs["band"].to_numpy()[::-1]
    renamed.obsm["spatial"] = 2 * original.obsm["spatial"][::-1, ::-1]
    renamed.write_h5ad("renamed.h5ad")
    copies = ["a", "rows", "genes", "renamed"]
    with pytest.raises(bench.InputError, match="study has none"):
        planned(TUNED, datasets=[sections(copies)])
    found = choosers(sections([*copies, "b"]))
    assert [found[name][0] for name in copies] == [["b"]] * 4
    runs = planned("pca", datasets=[sections([*copies, "b"])], replicates=1).runs
    assert len(set(units_of([run.dataset for run in runs]))) == 2


def test_the_digest_of_counts_ignores_their_order_and_notices_one_molecule(monkeypatch):
    monkeypatch.setattr("tissuebench.methods.numerics.arrays.BLOCK_ENTRIES", 64)
    rng = np.random.default_rng(0)
    counts = rng.poisson(1, (50, 12))
    with_empty = np.pad(counts, 2)[rng.permutation(54)][:, rng.permutation(16)]
    assert counts_digest(sparse.csr_matrix(with_empty)) == counts_digest(counts)
    assert counts_digest(counts + np.eye(50, 12, 11)) != counts_digest(counts)
    assert counts_digest(rng.permuted(counts, axis=1)) != counts_digest(counts)


def test_other_donors_choose_and_the_own_collection_comes_first(sections):
    found = choosers(sections("abc", name="x", group={"x-a": 1, "x-b": 1}), sections("d"))
    assert found["x-a"] == found["x-b"] == (["x-c"], folds.SAME_COLLECTION)
    assert found["x-c"] == (["x-a", "x-b"], folds.SAME_COLLECTION)
    assert found["d"] == (["x-a", "x-b", "x-c"], folds.OTHER_COLLECTIONS)


def test_one_donors_sections_choose_for_each_other_only_as_a_last_resort(sections):
    mouse = sections("abc", group=dict.fromkeys("abc", "mouse"))
    assert choosers(mouse)["a"] == (["b", "c"], folds.SAME_DONOR)
    assert choosers(mouse, sections("d"))["a"] == (["d"], folds.OTHER_COLLECTIONS)


def test_sections_with_the_same_corruption_choose(sections):
    found = choosers(sections("ab", sweep={"thin": [0.5, 0.8]}))
    assert found["a (thin=0.8)"][0] == ["b (thin=0.8)"]


def test_a_whole_file_does_not_choose_for_its_parts(sections):
    parts = {name: anndata.read_h5ad(f"{name}.h5ad") for name in "ab"}
    anndata.concat(parts, label="sample", index_unique="-").write_h5ad("both.h5ad")
    split = sections(["both"], split="sample", group={"a": 1, "b": 1})
    found = choosers(split, sections(["both"], slide="sample"), sections("d"))
    assert found["a"][0] == found["both"][0] == ["d"]


def test_the_command_line_takes_a_switch_and_grids(cli, sections, write_methods, tmp_path):
    write_methods(
        tmp_path,
        """
        @method(output="embedding", tune={"width": range(2, 4)})
        def embed(adata, *, width=3, kind="a"): ...
        """,
    )
    run = ["run", "--data", "a.h5ad", "b.h5ad", "--label", "band", "--goal", "domains"]
    run += ["--dry-run", "--method", "mine.py:embed", "--method", "banksy"]
    assert "mine.py:embed 2, banksy 3" in cli(*run, "--tune")[1]
    typed = ["--grid", "mine.py:embed.kind=a,b", "--grid", "mine.py:embed.width=[1, 2]"]
    listing = cli(*run, *typed)[1]
    assert "mine.py:embed 4, banksy 1 (not tuned)" in listing
    assert "mine.py:embed (trying kind=b, width=2)" in listing
    assert "--grid takes METHOD.KEY=VALUES" in cli(*run, "--grid", "neighbors=1,2")[2]
    assert "unknown method to tune 'sedr'" in cli(*run, "--grid", "sedr.neighbors=1,2")[2]
    assert "neighbors=8, spatial_weight=0.8" in cli("list", "methods", "banksy")[1]
