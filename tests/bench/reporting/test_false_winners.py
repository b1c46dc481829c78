"""Studies that could mislead: copies of a section, tuning, picked variants and missing runs."""

import numpy as np
import pytest

from tissuebench import bench
from tissuebench.bench.freshness.versions import Outdated
from tissuebench.bench.ranking.collections import collect
from tissuebench.bench.ranking.standings import independent
from tissuebench.bench.reporting.analysis.findings import Findings
from tissuebench.bench.reporting.figures.canvas import theme
from tissuebench.bench.reporting.figures.sections import SECTIONS
from tissuebench.bench.reporting.palette import styles_of
from tissuebench.bench.reporting.tables.cells import mean_cells
from tissuebench.bench.reporting.tables.overall import paper_tables
from tissuebench.bench.reporting.text.evidence import how_sure
from tissuebench.bench.reporting.text.paragraph import methods_paragraph
from tissuebench.bench.reporting.text.verdicts import notices, verdict
from tissuebench.bench.results.merge import merge_results
from tissuebench.bench.study.tuning.folds import folds_of


def said(results, **choices):
    return verdict(Findings.of(results, results.choose(**choices).choices), "clustering")


def test_copies_of_one_section_in_merged_folders_are_one_result(
    fake_results, make_section, tmp_path
):
    folders = [tmp_path / f"results-{seed}" for seed in range(3)]
    for seed, folder in enumerate(folders):
        make_section().write_h5ad(file := tmp_path / f"copy-{seed}.h5ad")
        entry = {"path": str(file), "label": "band", "goal": "domains"}
        scores = {"a": 0.8 + seed / 100, "b": 0.2}
        fake_results(
            folder, [*"ab"], lambda r, s=scores: s[r.method.name], datasets=[entry], seed=seed
        )
    results = bench.load_results(merge_results(folders, tmp_path / "all").path)
    assert "significant" not in str(said(results))
    assert len(independent(Findings.of(results).counted("clustering"))) == 1


def test_a_file_taken_whole_is_not_independent_of_its_parts(fake_results, make_section, tmp_path):
    adata = make_section()
    adata.obs["part"] = np.array([*"xyz"] * 50, dtype=object)
    adata.strings_to_categoricals()
    adata.write_h5ad(tmp_path / "all.h5ad")
    entry = {"path": str(tmp_path / "all.h5ad"), "label": "band", "goal": "domains"}
    datasets = [entry | {"split": "part"}, entry | {"name": "whole"}]
    results = fake_results(tmp_path / "results", ["a"], lambda run: 0.5, datasets=datasets)
    collections = Findings.of(results).counted("clustering")
    assert [len(each.units) for each in collections] == [3, 1]
    assert len(independent(collections)) == 1


def test_a_copy_without_a_group_does_not_choose_for_its_donor(make_section, tmp_path):
    for seed, name in enumerate("abc"):
        make_section(seed=seed).write_h5ad(tmp_path / f"{name}.h5ad")
    entry = {"path": str(tmp_path / "*.h5ad"), "label": "band", "goal": "domains"}
    plan = bench.plan_study(
        {
            "datasets": [entry | {"group": {"a": "x", "b": "x"}}, entry | {"dropout": 0.5}],
            "methods": ["pca"],
            "controls": False,
        }
    )
    chosen_on = [{plan.runs[n].dataset.name for n in f.choosing} for f in folds_of(plan.runs)]
    assert chosen_on == [{"c"}, {"c"}, {"a", "b"}] * 2


@pytest.mark.parametrize("donors", [6, 30])
def test_tuning_among_equal_variants_seldom_makes_a_winner(on_sections, donors):
    def score(run, n):
        return 0.5 + run.settings.get("k", 0) / 10 + n % 2 * run.settings.get("k", 0) / 100

    methods = [{"name": "tuned", "tune": {"k": [1, 2]}}, "plain"]
    results = on_sections({"s": [""] * donors}, methods, score)
    assert "tuned is significantly ahead of plain" in said(results)["How sure"]
    boards, rng, declared = Findings.of(results).boards[::2], np.random.default_rng(0), []
    assert boards[0].entries[0].variants["ari"] == {0: pytest.approx([0.6, 0.7])}
    for plain, *variants in rng.normal(0.5, 0.05, (300, 21, donors)):
        scores = np.transpose(variants)
        chosen = (scores.sum(axis=0) - scores).argmax(axis=1)
        for n, board in enumerate(boards):
            tuned, rival = board.entries
            rival.scores, tuned.scores = {"ari": {0: plain[n]}}, {"ari": {0: scores[n, chosen[n]]}}
            tuned.variants = {"ari": {0: list(scores[n])}}
        declared.append("significantly" in how_sure(collect(boards)))
    assert np.mean(declared) <= 0.05
    assert "Nadeau and Bengio" in methods_paragraph(Findings.of(results))


def test_a_sweep_of_tuned_rows_is_said_to_be_picked(on_sections):
    methods = [{"name": "new", "sweep": {"k": [1, 2]}, "tune": {"j": [1, 2]}}, "old"]
    results = on_sections({"s": ["", ""]}, methods, lambda r, n: r.settings.get("k", 0) / 10)
    assert "new (k=2) is the best of 2 variants" in said(results)["Caution"]


@pytest.mark.parametrize("donors", [{"s": [""] * 5}, {"s": [""] * 5, "t": ["", ""]}])
def test_a_failure_does_not_hide_the_rivals_that_had_none(on_sections, donors):
    def score(run, n):
        level = {"best": 0.9, "mine": 0.5, "worst": 0.1}[run.method.name]
        return "error" if n == 0 and level < 0.9 else level * (1 + n / 1000)

    sure = said(on_sections(donors, ["best", "mine", "worst"], score), against="mine")["How sure"]
    assert "ahead of every method" not in sure
    assert "all pairs" not in sure
    assert ("significantly behind best" if len(donors) == 1 else "On none of") in sure


def test_an_outdated_tuned_method_can_be_shown_alone(on_sections, monkeypatch):
    monkeypatch.setattr(
        "tissuebench.bench.results.tables.outdated_runs",
        lambda folder, runs, records: {r.id: Outdated("it changed", " [outdated]") for r in runs},
    )
    methods = [{"name": "new", "tune": {"k": [1, 2]}}, "old"]
    results = on_sections({"s": ["", ""]}, methods, lambda run, n: 0.5)
    findings = Findings.of(results, results.choose("new [outdated]").choices)
    assert "tuned over 2 variants" in str(notices(findings))


def test_a_collection_of_many_sections_has_an_overview(on_sections):
    results = on_sections({"s": [""] * 14}, ["a", "b"], lambda r, n: n / 20)
    with theme():
        (overview,) = SECTIONS["Overview"](Findings.of(results))
    assert list(overview.table["scored"]) == [14, 14]


@pytest.mark.parametrize(
    ("names", "header"),
    [
        (["-0.04", "-0.09"], ["-0.04", "-0.09", "Mean"]),
        (["brain--0.04", "brain--0.09"], ["-0.04", "-0.09", "Mean"]),
        (["Mean", "Other"], ["Mean", "Other", "Mean of all"]),
    ],
)
def test_sections_are_headed_by_what_tells_them_apart(on_sections, names, header):
    findings = Findings.of(on_sections({"s": ["", ""]}, ["a"], lambda r, n: n / 10))
    for board, name in zip(findings.tasks["clustering"], names, strict=True):
        board.dataset = board.dataset.model_copy(update={"name": name})
    assert paper_tables(findings, "clustering")[0].header[1:] == header


@pytest.mark.parametrize("methods", [["a"], ["a", "crashes"]])
def test_a_method_without_a_rival_wins_nothing(on_sections, methods):
    def score(run, n):
        return 0.5 if run.method.name == "a" else "error"

    answer = said(on_sections({"s": [""] * 3, "t": [""] * 3}, methods, score))
    assert answer["Best"] == "a is the only method that can be ranked."
    assert answer["How sure"] == "There is no other method to test it against."
    assert "Others" not in answer


def test_captions_name_the_sections_that_they_lack(on_sections):
    def score(run, n):
        return {"score": lambda _, m: None if (m, n) == ("nmi", 1) else 0.5} if n else "error"

    results = on_sections({"s": [""] * 4}, ["a", "b"], score, metrics=["ari", "nmi"])
    findings = Findings.of(results, results.choose(rank_by="nmi").choices)
    with theme():
        overview, boxes = (next(SECTIONS[name](findings)) for name in ("Overview", "Scores"))
    for text in (overview.caption, paper_tables(findings, "clustering")[0].note):
        assert "scored in another way: s-1. No method has a score on s-0." in text
    assert "No method has a score on s-0." in boxes.caption
    assert "include clustering only where a method gives labels" in overview.caption


@pytest.mark.parametrize("flips", [False, True])
def test_a_view_that_some_datasets_have_is_compared_on_those(on_sections, flips):
    def score(run, n):
        def of(group, _):
            best = "b" if n == 2 and not (flips and group.truth == "domain") else "a"
            return 0.5 + 0.1 * (run.method.name == best)

        return {"score": of}

    findings = Findings.of(on_sections({name: [""] for name in "pqr"}, ["a", "b"], score))
    findings.boards[:] = [b for b in findings.boards if b.truth != "domain"] + findings.boards[-1:]
    best = verdict(findings, "clustering").get("Others", "")
    assert ("With truth domain" in best) == flips
    assert ("With truth domain on r-2, first place goes to a." in best) == flips


def test_a_method_without_scores_cannot_take_first_place_by_interruption(on_sections):
    def score(run, n):
        if run.method.name == "a":
            return 0.5 if run.replicate else "error"
        return {"status": "skipped", "interrupted": True} if n else "error"

    results = on_sections({name: [""] * 2 for name in "pqr"}, ["a", "b"], score, replicates=2)
    assert said(results)["Best"].startswith("a is the only method that can be ranked")


def test_a_mean_that_lacks_an_interrupted_section_is_said_to(on_sections):
    def score(run, n):
        is_cut = (run.method.name, n) == ("lucky", 0)
        return {"status": "skipped", "interrupted": True} if is_cut else n / 10

    best = said(on_sections({"s": [""] * 3}, ["lucky", "steady"], score))["Others"]
    assert "The mean of lucky lacks sections that were cut short" in best


def test_the_papers_table_says_that_one_donor_chose_for_itself(on_sections):
    results = on_sections({"s": [*"mm"]}, [{"name": "a", "tune": {"k": [1, 2]}}], lambda r, n: 0.5)
    (table,) = paper_tables(Findings.of(results), "clustering")
    assert "For s, those were sections of the same donor." in table.note


def test_more_seeds_do_not_make_up_for_a_section_that_was_not_run(on_sections):
    def score(run, n):
        return {"partial": 0.9, "whole": 0.5}[run.method.name]

    results = on_sections({"s": [""] * 3}, ["partial", "whole"], score, replicates=3)
    findings = Findings.of(results)
    for board in findings.tasks["clustering"]:  # as after merging folders
        whole = board.entries[1]
        whole.runs, whole.scores = {0: whole.runs[0]}, {"ari": {0: 0.5}}
    del findings.tasks["clustering"][0].entries[0]
    cells = mean_cells(findings.counted("clustering")[0], has_intervals=False)
    assert [(c.text, c.bold) for c in cells.values()] == [("0.500", True), ("0.900 (6/9)", False)]


def test_a_users_method_keeps_its_colour_when_it_is_marked(tabled):
    (run,) = tabled({"mine": [0.5]}).manifest.plan.runs
    runs = [run, *(Outdated("", mark).renamed(run) for mark in (" [outdated]", " [a]", " [b]"))]
    assert len({style.colour for style in styles_of(r.method for r in runs).values()}) == 1


def test_a_rival_without_scores_is_not_replaced_in_silence(tabled):
    results = tabled({"a": [0.5], "mine": ["error"]})
    found = notices(Findings.of(results, results.choose(against="mine").choices))
    assert found == ["mine has no score, so methods are compared with the first."]
